- name: a failure without a handler ends the run
  workflow:
    steps: [{id: a, module: flaky}, {id: b, module: echo}]
  path: [a failed]
  error: {step: a, message: attempt 1 broke}

- name: a handler ran but the work failed
  workflow:
    steps:
      - {id: a, module: flaky, on_failure: handle}
      - {id: b, module: echo}
      - {id: handle, module: set, inputs: {seen: "${last_error_step}/${last_error_type}/${last_error_message}"}}
  path: [a failed, handle]
  variables: {seen: a/ValueError/attempt 1 broke}
  error: {step: a, message: attempt 1 broke}

- name: a jump to where success leads is no failure
  workflow:
    steps:
      - {id: thumbnail, module: flaky, on_success: publish, on_failure: publish}
      - {id: publish, module: echo}
  path: [thumbnail failed, publish]

- name: continue goes on after all attempts
  workflow:
    steps:
      - {id: a, module: flaky, retries: 2, retry_delay_seconds: 0, on_failure: continue}
      - {id: b, module: set, inputs: {seen: "${last_error_message}"}}
  attempts: {a: 3}
  variables: {seen: attempt 3 broke}

- name: a later attempt's success leaves no error behind
  workflow:
    defaults: {retries: 2, retry_delay_seconds: 0.001}
    steps:
      - {id: a, module: flaky, inputs: {failures: 2}, outputs: {attempt: attempt}, on_failure: continue}
      - {id: b, module: set, inputs: {seen: "${default(last_error_message, 'none')}"}}
  attempts: {a: 3}
  variables: {attempt: 3, seen: none}

- name: recovers makes up for the failure
  workflow:
    steps:
      - {id: a, module: flaky, on_success: use, on_failure: fallback}
      - {id: fallback, module: echo, recovers: true, on_success: use}
      - {id: use, module: echo}
  path: [a failed, fallback, use]

- name: a skipped recovering step recovers nothing
  workflow:
    steps:
      - {id: a, module: flaky, on_failure: fallback}
      - {id: fallback, if: false, module: echo, recovers: true}
  error: {step: a, message: broke}

- name: recovers works from inside a handler's block
  workflow:
    steps:
      - {id: a, module: flaky, on_failure: decide}
      - id: decide
        if: last_error_type == "ValueError"
        then: [{id: fallback, module: echo, recovers: true}]
  path: [a failed, decide, fallback]

- name: the failed step's own later success makes up for it
  workflow:
    variables: {n: 0}
    steps:
      - {id: try, module: check, inputs: {ok: "${n == 2}"}, on_failure: mend}
      - {id: mend, module: set, inputs: {n: "${n + 1}"}, on_success: try}
  path: [try failed, mend, try failed, mend, try]

- name: the error is the first failure and last_error the latest
  workflow:
    steps:
      - {id: a, module: fail, inputs: {message: first}, on_failure: b}
      - {id: b, module: fail, inputs: {message: second}}
    finally: [{id: c, module: set, inputs: {latest: "${last_error_message}"}}]
  error: {step: a, message: first}
  variables: {latest: second}

- name: a failed list fails the step around it
  workflow:
    steps:
      - id: group
        on_failure: continue
        steps:
          - {id: a, module: flaky, on_failure: inner}
          - {id: inner, module: set, inputs: {noted: true}}
      - {id: after, module: echo}
  path: [group failed, a failed, inner, after]
  variables: {noted: true}

- name: permanent errors and fail are never retried
  workflow:
    defaults: {retries: 3, retry_delay_seconds: 0}
    steps:
      - {id: a, module: flaky, inputs: {error: PermanentError}, on_failure: continue}
      - {id: b, module: fail, inputs: {message: stop}}
  attempts: {a: 1, b: 1}
  error: {step: b, message: stop}

- name: retry_on matches a class and its subclasses
  workflow:
    defaults: {retries: 1, retry_delay_seconds: 0, retry_on: [OSError]}
    steps:
      - {id: a, module: flaky, inputs: {failures: 1, error: ConnectionResetError}}
      - {id: b, module: flaky, inputs: {failures: 1}}
  attempts: {a: 2, b: 1}
  error: {step: b, message: broke}

- name: a wait longer than the maximum fails at once
  workflow:
    steps: [{id: a, module: flaky, retries: 3, retry_max_delay_seconds: 10, inputs: {retry_after: 3600}}]
  attempts: {a: 1}
  error: {step: a, message: exceeds retry_max_delay_seconds}

- name: a step that must not repeat is retried only when nothing took effect
  at_most_once: true
  workflow:
    defaults: {retries: 2, retry_delay_seconds: 0, idempotent: false}
    steps:
      - {id: safe, module: flaky, inputs: {failures: 1, error: RetryableError}}
      - {id: unsure, module: flaky, inputs: {failures: 1}}
  attempts: {safe: 2, unsure: 1}
  error: {step: unsure, message: the outcome is unknown}

- name: sys.exit fails its step only
  workflow:
    steps: [{id: a, module: leave, on_failure: continue}, {id: b, module: set, inputs: {seen: "${last_error_message}"}}]
  variables: {seen: the task called sys.exit(3)}

- name: finally all runs and turns success into failure
  workflow:
    steps: [{id: work, module: echo}]
    finally:
      - {id: first, module: flaky}
      - {id: second, module: set, inputs: {saw: "${run.status}"}}
  path: [work, first failed, second]
  variables: {saw: succeeded}
  error: {step: first, message: broke}

- name: finally cannot turn failure into success
  workflow:
    steps: [{id: work, module: fail, inputs: {message: original}}]
    finally:
      - {id: first, module: flaky}
      - {id: second, module: set, recovers: true, inputs: {saw: "${run.status}"}}
  variables: {saw: failed}
  error: {step: work, message: original}

- name: a timeout stops plain and async tasks and is retried
  workflow:
    defaults: {timeout_seconds: 0.1, retry_delay_seconds: 0}
    steps:
      - {id: plain, module: nap, retries: 1, inputs: {seconds: 60}, on_failure: continue}
      - {id: async, module: async_nap, inputs: {seconds: 60}}
  attempts: {plain: 2, async: 1}
  error: {step: async, message: timed out after 0.1 s}

- name: a block's timeout cancels what is inside
  workflow:
    steps:
      - id: slow
        timeout_seconds: 0.3
        on_failure: instead
        steps: [{id: wait, module: sleep, inputs: {seconds: 60}}, {id: never, module: echo}]
      - {id: instead, module: set, recovers: true, inputs: {why: "${last_error_type}"}}
  path: [slow failed, wait cancelled, instead]
  variables: {why: TimeoutError}

- name: the run's timeout fails it and finally still runs
  workflow:
    timeout_seconds: 0.3
    steps: [{id: wait, module: sleep, inputs: {seconds: 60}, on_failure: continue}]
    finally: [{id: tidy, module: set, inputs: {saw: "${run.status}"}}]
  path: [wait cancelled, tidy]
  variables: {saw: failed}
  error: {step: null, message: timed out after 0.3 s}

- name: an isolated task returns its result or its error
  workflow:
    defaults: {isolation: process}
    steps:
      - {id: a, module: Greeter, inputs: {name: you}, outputs: {text: text}}
      - {id: b, module: flaky, inputs: {error: PermanentError}, retries: 1}
  variables: {text: hello you}
  attempts: {b: 1}
  error: {step: b, message: attempt 1 broke}
