tasks: [tasks.py]
triggers: [{cron: "0 12 * * *", timezone: UTC}]
steps: [{id: chime, module: act, inputs: {name: chime}}]
