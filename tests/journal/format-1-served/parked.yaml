tasks: [tasks.py]
inputs: {seconds: number}
steps:
  - {id: review, workflow: parts/review.yaml, inputs: {seconds: "${initial_input.seconds}"}, outputs: {by: by}}
  - {id: publish, module: act, inputs: {name: publish}}
finally: [{id: tidy, module: act, inputs: {name: "tidy-${run.status}"}}]
outputs: {by: "${by}"}
