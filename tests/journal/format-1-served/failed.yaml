tasks: [tasks.py]
steps:
  - {id: sign_in, module: sign_in, inputs: {key: "${secrets.FORMAT_KEY}"}, outputs: {header: header}}
  - {id: command, module: shell, inputs: {script: echo command >> acted.txt}}
  - {id: check, module: shell, inputs: {script: test -e mended.txt}}
  - {id: use, module: act, inputs: {name: "${header}"}}
