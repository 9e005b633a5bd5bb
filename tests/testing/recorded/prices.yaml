inputs: {shop: string, folder: string}
steps:
  - id: table
    module: set
    inputs:
      prices: ["9", "120", "35"]
      rows: [{price: "80"}, {price: "700"}, {price: "6"}]
  - id: figures
    module: set
    inputs:
      highest: ${max(prices)}
      total: ${sum(prices)}
      order: ${[row.price for row in sorted(rows, "price")]}
      in_tokyo: ${format_date("Sun, 01 Mar 2026 20:00:00 JST", "%H:%M", "UTC")}
      afternoon: ${format_date("March 1, 2026 3:30 PM", "%H:%M")}
      digits: ${format_date(20250703)}
  - {id: by_price, module: items.sort, inputs: {items: "${rows}", by: {price: ascending}}, outputs: {items: by_price}}
  - {id: as_text, if: highest == "9", module: log, inputs: {message: "${highest} of ${total}"}}
  - {id: in_text_order, if: 'order == ["6", "700", "80"]', module: log, inputs: {message: "${order}"}}
  - {id: without_zone, if: in_tokyo == "20:00", module: log, inputs: {message: "${in_tokyo}"}}
  - {id: without_pm, if: afternoon == "03:30", module: log, inputs: {message: "${afternoon}"}}
  - {id: as_seconds, if: digits == "1970-08-23", module: log, inputs: {message: "${digits}"}}
  - id: post
    module: http
    retries: 1
    retry_delay_seconds: 0.1
    inputs:
      url: ${env.SHOP_URL}/shops/${initial_input.shop}/orders?note=${initial_input.shop}
      json: {total: "${total}"}
    outputs: {status: status}
  - id: command
    module: shell
    retries: 1
    retry_delay_seconds: 0.1
    inputs: {script: "test -e tried || { touch tried; exit 1; }; echo done"}
    outputs: {stdout: said}
  - id: save
    module: file.write
    inputs: {path: "out/${initial_input.folder}/total.txt", content: "${said}"}
  - id: agent
    module: llm
    inputs: {model: openai/small, prompt: "Note the total, ${total}.", tools: [log]}
    outputs: {text: answer}
  - {id: review, module: approval, inputs: {message: "${answer}"}, outputs: {by: by}}
outputs:
  figures: ${[highest, total, order, in_tokyo, afternoon, digits, by_price]}
  acts: ${[status, said, answer, by]}
