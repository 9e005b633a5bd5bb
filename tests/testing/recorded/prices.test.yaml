# Made by `tejun record`. Keep it beside the workflow, in a file named *.test.yaml.
workflow: prices.yaml
tests:
  - name: replay of run 7d288024bf90
    run:
      id: "7d288024bf90"
      started_at: '2026-12-29T09:49:35+00:00'
    env:
      SHOP_URL: http://127.0.0.1:45949
    inputs:
      shop: a/b c
      folder: 2026/03
    mocks:
      by_price:
        outputs:
          items:
            - price: "6"
            - price: "700"
            - price: "80"
      post:
        - error: POST http://127.0.0.1:45949/shops/a/b c/orders answered 500 Internal Server Error
          error_type: HttpError
        - outputs:
            status: 201
            headers:
              server: BaseHTTP/0.6 Python/3.11.7
              date: Tue, 29 Dec 2026 09:49:36 GMT
              content-type: application/json
              content-length: "2"
            text: '{}'
            json: {}
            data: null
      command:
        - error: the script exited with code 1
          error_type: CommandError
        - outputs:
            stdout: done
            stderr: ''
            exit_code: 0
      save:
        outputs:
          path: /srv/shop/out/2026/03/total.txt
      agent:
        outputs:
          text: Noted.
          data: null
          model: openai/small
          usage:
            input_tokens: 200
            output_tokens: 40
            cost: null
      review:
        outputs:
          by: ada
          comment: ''
    expect:
      exact: true
      status: succeeded
      path: [table, figures, by_price, as_text, in_text_order, without_zone, without_pm, as_seconds, post, command,
        save, agent, review]
      calls:
        table:
          - prices: ["9", "120", "35"]
            rows:
              - price: "80"
              - price: "700"
              - price: "6"
        figures:
          - afternoon: 03:30
            digits: "1970-08-23"
            highest: "9"
            in_tokyo: '20:00'
            order: ["6", "700", "80"]
            total: 164
        by_price:
          - by:
              price: ascending
            items:
              - price: "80"
              - price: "700"
              - price: "6"
        as_text:
          - message: 9 of 164
        in_text_order:
          - message: ["6", "700", "80"]
        without_zone:
          - message: '20:00'
        without_pm:
          - message: 03:30
        as_seconds:
          - message: "1970-08-23"
        post:
          - json:
              total: 164
            url: http://127.0.0.1:45949/shops/a/b c/orders?note=a/b c
          - json:
              total: 164
            url: http://127.0.0.1:45949/shops/a/b c/orders?note=a/b c
        command:
          - script: test -e tried || { touch tried; exit 1; }; echo done
          - script: test -e tried || { touch tried; exit 1; }; echo done
        save:
          - content: done
            path: out/2026/03/total.txt
        agent:
          - model: openai/small
            prompt: Note the total, 164.
            tools: [log]
        review:
          - message: Noted.
      outputs:
        figures:
          - "9"
          - 164
          - ["6", "700", "80"]
          - '20:00'
          - 03:30
          - "1970-08-23"
          - - price: "6"
            - price: "700"
            - price: "80"
        acts: [201, done, Noted., ada]
