description: Two states each add 1, and hand over to the other until the count is reached.
inputs: {size: int}
vars: {n: 0}
nodes:
  ping:
    assign: {n: "{{ vars.n + 1 }}"}
    next: [pong if vars.n < input.size, exit]
  pong:
    assign: {n: "{{ vars.n + 1 }}"}
    next: [ping if vars.n < input.size, exit]
outputs: {result: "{{ vars.n }}"}
