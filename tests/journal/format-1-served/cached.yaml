tasks: [tasks.py]
steps:
  - {id: built_in, module: shell, cache: true, inputs: {script: echo built_in | tee -a acted.txt}, outputs: {stdout: said}}
  - {id: own, module: act, cache: true, inputs: {name: own}, outputs: {name: name}}
outputs: {said: "${said}", name: "${name}"}
