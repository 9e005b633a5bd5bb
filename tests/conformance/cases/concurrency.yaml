- name: a branch sees its needs and never its other siblings
  workflow:
    variables: {before: 0}
    steps:
      - id: block
        parallel:
          - {id: a, module: set, inputs: {a: "${before + 1}"}}
          - {id: slow, module: nap, inputs: {seconds: 0.03}}
          - {id: b, needs: [slow], module: set, inputs: {b: "${default(a, 'unseen')}"}}
          - {id: c, needs: [a], module: set, inputs: {c: "${a + 1}"}}
          - {id: d, needs: [b, c], module: set, inputs: {d: "${[a, b, c]}"}}
  variables: {a: 1, b: unseen, c: 2, d: [1, unseen, 2]}

- name: ordered branches may set the same variable
  workflow:
    steps:
      - id: block
        parallel:
          - {id: last, needs: [first], module: set, inputs: {x: "${x + 1}"}}
          - {id: first, module: set, inputs: {x: 1}}
          - {id: side, needs: [first], module: echo}
          - {id: join, needs: [last, side], module: set, inputs: {seen: "${x}"}}
  variables: {x: 2, seen: 2}

- name: a join after a skipped branch runs exactly once
  workflow:
    steps:
      - id: block
        parallel:
          - {id: a, module: echo}
          - {id: b, if: false, module: echo}
          - {id: join, needs: [a, b], module: echo}
  path: [block, a, b skipped, join]

- name: a failure cancels the siblings and keeps what finished
  workflow:
    steps:
      - id: block
        on_failure: handle
        parallel:
          - {id: bad, needs: [quick], module: flaky}
          - {id: quick, module: set, inputs: {kept: 1}}
          - {id: slow, module: nap, inputs: {seconds: 60}}
          - {id: slow_async, module: async_nap, inputs: {seconds: 60}}
          - {id: later, needs: [slow], module: echo}
      - {id: handle, module: set, inputs: {seen: "${[kept, last_error_step]}"}}
  statuses: {block: failed, bad: failed, quick: succeeded, slow: cancelled, slow_async: cancelled, later: cancelled}
  variables: {seen: [1, bad]}
  error: {step: bad, message: broke}

- name: without fail_fast only dependants are cancelled
  workflow:
    steps:
      - id: block
        fail_fast: false
        parallel:
          - {id: bad, module: flaky}
          - {id: dependant, needs: [bad], module: echo}
          - {id: other, module: nap, inputs: {seconds: 0.03, value: done}, outputs: {value: other}}
  statuses: {dependant: cancelled, other: succeeded}
  variables: {other: done}
  error: {step: bad, message: broke}

- name: a branch may fail and continue
  workflow:
    steps:
      - id: block
        parallel:
          - {id: bad, module: flaky, on_failure: continue}
          - {id: next, needs: [bad], module: set, inputs: {seen: "${steps.bad.status}"}}
  variables: {seen: failed}

- name: elements finish in any order and come back in theirs
  workflow:
    steps:
      - id: each
        foreach: [0.06, 0.03, 0]
        as: wait
        max_concurrency: 3
        module: async_nap
        inputs: {seconds: "${wait}", value: "${index}"}
        outputs: {value: order}
  path: [each]
  attempts: {each: 3}
  variables: {order: [0, 1, 2]}

- name: no elements give an empty list
  workflow:
    steps: [{id: each, foreach: "${[]}", module: echo, outputs: {v: all}}]
  variables: {all: []}

- name: foreach over text or null is an error
  workflow:
    variables: {text: abc, nothing: null}
    steps:
      - {id: a, foreach: "${text}", module: echo, on_failure: b}
      - {id: b, foreach: "${nothing}", module: echo}
    finally: [{id: c, module: set, inputs: {latest: "${last_error_message}"}}]
  error: {step: a, message: 'needs a list, not the text "abc"'}
  variables: {latest: "`foreach` needs a list, not null"}

- name: elements never see each other's variables
  workflow:
    steps:
      - id: each
        foreach: [a, b, c]
        max_concurrency: 2
        steps:
          - {id: look, module: set, inputs: {seen: "${default(mine, 'nothing')}", mine: "${item}"}}
          - {id: wait, module: nap, inputs: {seconds: 0.01}}
          - {id: again, module: set, inputs: {still: "${mine}"}}
        outputs: {seen: seen, still: still}
    outputs: {leaked: "${default(mine, 'no')}"}
  path: [each]
  variables: {seen: [nothing, nothing, nothing], still: [a, b, c]}
  outputs: {leaked: "no"}

- name: allowed failures leave null and are listed
  workflow:
    steps:
      - id: each
        foreach: [1, 2, 3, 4]
        max_concurrency: 2
        max_item_failures: 2
        module: check
        inputs: {ok: "${item % 2 == 1}", value: "${item}"}
        outputs: {value: odd}
    outputs: {errors: "${steps.each.errors}", clean: "${default(last_error_message, true)}"}
  variables: {odd: [1, null, 3, null]}
  outputs:
    errors: [{index: 1, item: 2, message: bad 2}, {index: 3, item: 4, message: bad 4}]
    clean: true

- name: one failure too many stops the loop
  workflow:
    steps:
      - {id: each, foreach: [1, 2, 3, 4], max_item_failures: 1, module: check, inputs: {ok: "${item == 1}", value: "${item}"}}
  attempts: {each: 3}
  error: {step: each, message: bad 2}

- name: each element has its own retries
  workflow:
    steps:
      - {id: each, foreach: [0, 2, 1], retries: 2, retry_delay_seconds: 0, module: flaky, inputs: {failures: "${item}"}, outputs: {attempt: tries}}
  attempts: {each: 6}
  variables: {tries: [1, 3, 2]}

- name: if is tested once and set gathers lists
  workflow:
    steps:
      - {id: none, if: false, foreach: "${unset}", module: echo}
      - {id: squares, foreach: "${range(3)}", module: set, inputs: {square: "${item * item}"}}
      - {id: unmapped, foreach: [x], module: echo, inputs: {v: "${item}"}}
    outputs: {unmapped: "${steps.unmapped.outputs.v}"}
  variables: {square: [0, 1, 4]}
  outputs: {unmapped: [x]}

- name: then and else are chosen for each element
  workflow:
    steps:
      - id: each
        foreach: [1, 2]
        if: item == 1
        then: [{id: one, module: set, inputs: {word: one}}]
        else: [{id: other, module: set, inputs: {word: other}}]
        outputs: {word: words}
  variables: {words: [one, other]}

- name: loops nest
  workflow:
    steps:
      - id: rows
        foreach: [1, 2]
        as: row
        max_concurrency: 2
        steps:
          - {id: cells, foreach: [10, 20], max_concurrency: 2, workflow: double.yaml, inputs: {n: "${row + item}"}, outputs: {doubled: cells}}
        outputs: {cells: table}
  variables: {table: [[22, 42], [24, 44]]}

- name: foreach in parallel in a sub-workflow each limited to one
  workflow:
    steps: [{id: each, foreach: [a, b], max_concurrency: 1, workflow: narrow.yaml, outputs: {all: all}}]
  variables: {all: [[1, 2, 3], [1, 2, 3]]}

- name: a rate limit holds across elements
  workflow:
    steps: [{id: each, foreach: [1, 2, 3], max_concurrency: 3, rate_limit: 100/second, module: echo, inputs: {v: "${item}"}, outputs: {v: all}}]
  variables: {all: [1, 2, 3]}
