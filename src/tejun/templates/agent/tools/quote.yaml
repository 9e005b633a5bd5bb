# A workflow as a tool: the model reads its description and inputs, and gets its outputs.
description: Work out the price of an order in yen, with delivery.
tasks: [../tasks.py]

inputs:
  code: {type: string, description: The product's code.}
  quantity: integer

steps:
  - id: check
    if: initial_input.quantity < 1
    module: fail
    inputs: {message: The quantity must be at least 1.}

  - id: product
    module: get_product
    inputs:
      code: ${initial_input.code}
    outputs: {price: price, in_stock: in_stock}

  - id: goods
    module: set
    inputs:
      goods: ${price * initial_input.quantity}

  - id: delivery
    module: set
    inputs:
      delivery: ${0 if goods >= 5000 else 600}

outputs:
  delivery: ${delivery}
  total: ${goods + delivery}
  available: ${in_stock >= initial_input.quantity}
