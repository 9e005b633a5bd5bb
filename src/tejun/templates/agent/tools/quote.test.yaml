workflow: quote.yaml
tests:
  - name: a small order pays for delivery
    inputs: {code: T1, quantity: 3}
    real: [product]
    expect:
      outputs: {total: 4200, available: true}

  - name: a large order does not
    inputs: {code: P1, quantity: 3}
    real: [product]
    expect:
      outputs: {delivery: 0, available: false}
