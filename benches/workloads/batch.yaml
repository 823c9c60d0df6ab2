# Run once for each row of a table. It has no effect, so what is measured is the batch itself.
inputs: {id: string, n: int}
nodes:
  double: {set: {result: "{{ input.n * 2 }}"}}
