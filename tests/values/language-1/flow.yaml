variables: {prices: ["9", "120", "35"], python: 3.20}
steps:
  - id: figures
    module: set
    inputs:
      highest: ${max(prices)}
      doubled: ${prices[0] * 2}
      day: ${format_date(20250703)}
      image: py${python}
      version: ${python}
  - {id: cheap, if: "prices[0] != 9", module: log, inputs: {message: "${highest}"}}
  - {id: review, module: approval, inputs: {message: "Pay ${highest} on ${day}?"}}
outputs:
  all: ${[max(prices), doubled, day, image, steps.cheap.status]}
