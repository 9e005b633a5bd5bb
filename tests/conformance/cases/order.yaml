- name: steps follow on and a false if skips
  workflow:
    steps: [{id: a, module: echo}, {id: b, if: 1 > 2, module: echo}, {id: c, module: echo}]
  path: [a, b skipped, c]

- name: on_success jumps and end ends
  workflow:
    steps:
      - {id: a, module: echo, on_success: c}
      - {id: b, module: echo, on_success: end}
      - {id: c, module: echo, on_success: b}
  path: [a, c, b]

- name: rules are tried in order
  workflow:
    variables: {n: 0}
    steps:
      - id: poll
        module: set
        inputs: {n: "${n + 1}"}
        on_success: [{when: n < 3, goto: poll}, {goto: done}]
      - {id: done, module: echo}
  path: [poll, poll, poll, done]
  variables: {n: 3}

- name: when no rule matches the step below follows
  workflow:
    steps:
      - {id: a, module: echo, on_success: [{when: false, goto: end}]}
      - {id: b, module: echo}
  path: [a, b]

- name: a skipped step follows its on_success
  workflow:
    steps:
      - {id: a, if: false, module: echo, on_success: c}
      - {id: b, module: echo, on_success: end}
      - {id: c, module: echo}
  path: [a skipped, c]

- name: handlers at the bottom are not fallen into
  workflow:
    steps:
      - {id: a, module: echo, on_failure: sorry}
      - {id: b, module: echo, on_failure: alarm}
      - {id: sorry, module: echo}
      - {id: alarm, module: echo}
  path: [a, b]

- name: too many visits fail the run whatever the handlers say
  workflow:
    steps:
      - id: outer
        on_failure: continue
        steps: [{id: spin, module: echo, max_visits: 3, on_success: spin}]
      - {id: never, module: echo}
  path: [outer failed, spin, spin, spin]
  error: {step: spin, message: max_visits (3)}

- name: while counts rounds in the list's own scope
  workflow:
    variables: {seen: []}
    steps:
      - {id: more, while: index < 3, module: set, inputs: {seen: "${seen + [index]}"}}
      - {id: none, while: false, module: echo}
    outputs: {leaked: "${default(index, 'no')}"}
  path: [more, more, more, none skipped]
  variables: {seen: [0, 1, 2]}
  outputs: {leaked: "no"}

- name: while may use all its rounds but no more
  workflow:
    steps:
      - {id: fits, while: index < 2, max_visits: 2, module: echo}
      - {id: endless, while: true, max_visits: 2, module: echo}
  path: [fits, fits, endless, endless, endless failed]
  error: {step: endless, message: max_visits (2)}

- name: while over a group pages until done
  workflow:
    variables: {page: 1, rows: []}
    steps:
      - id: pages
        while: page
        steps:
          - {id: get, module: echo, inputs: {rows: ["${page}"], next: "${page + 1 if page < 3 else null}"}, outputs: {rows: got, next: page}}
          - {id: keep, module: set, inputs: {rows: "${rows + got}"}}
  variables: {rows: [1, 2, 3], page: null}

- name: then or else runs and end ends only the inner list
  workflow:
    steps:
      - id: choose
        if: initial_input.big
        then: [{id: big, module: set, inputs: {size: big}}]
        else:
          - {id: small, module: set, inputs: {size: small}, on_success: end}
          - {id: unreached, module: echo}
      - {id: without_else, if: false, then: [{id: nothing, module: echo}]}
      - {id: after, module: echo}
  inputs: {big: "No"}
  path: [choose, small, without_else, after]
  variables: {size: small}

- name: a group's outputs are the variables set inside
  workflow:
    variables: {before: 0}
    steps:
      - {id: group, steps: [{id: a, module: set, inputs: {x: 1}}], outputs: {x: y}}
    outputs: {inside: "${steps.group.outputs}"}
  variables: {x: 1, y: 1}
  outputs: {inside: {x: 1}}

- name: a sub-workflow has its own scope inputs and finally
  workflow:
    variables: {private: 1}
    steps: [{id: sub, workflow: double.yaml, inputs: {n: "4"}, outputs: {doubled: n, label: label, sees: sees}}]
    outputs: {leaked: "${default(doubled, 'no')}"}
  path: [sub, sub/positive, sub/multiply, sub/tidy]
  variables: {n: 8, label: twice, sees: nothing}
  outputs: {leaked: "no"}

- name: a sub-workflow's failure fails its step
  workflow:
    steps:
      - {id: sub, workflow: double.yaml, inputs: {n: -1}, on_failure: note}
      - {id: note, module: set, inputs: {who: "${last_error_step}"}}
  path: [sub failed, sub/positive failed, sub/tidy, note]
  variables: {who: sub/positive}
  error: {step: sub/positive, message: bad -1}

- name: bad inputs fail the sub-workflow's step
  workflow:
    steps: [{id: sub, workflow: double.yaml, inputs: {n: many}}]
  error: {step: sub, message: must be a whole number}

- name: a workflow may call itself
  workflow:
    steps: [{id: top, workflow: countdown.yaml, inputs: {n: 3}, outputs: {seen: seen}}]
  variables: {seen: [3, 2, 1, 0]}

- name: a workflow that calls itself without end hits the depth limit
  workflow:
    steps: [{id: top, workflow: countdown.yaml, inputs: {n: -1}}]
  error: {message: depth limit of 64}
