"""A seeded simulation: generated workflows meet faults, a person goes on as advised, and the rules must hold.

`schedule.py` ties the parts together. To cover a new feature, give it a shape in `workflows.py`, what is due of it in
`rules.py`, any new fault in `dice.py`, and a way to break it in `mutations.py`.
"""
