description: Writes in a row, each synced before the next. The benchmark adds the kind `write`, which does nothing.
inputs: {size: int}
limits: {visits: 1000000}
nodes:
  step:
    write: "{{ visits.step + 1 }}"
    next: [step if step < input.size, exit]
outputs: {result: "{{ step }}"}
