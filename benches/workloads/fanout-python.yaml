description: The fanout, with each item doubled by code.
inputs: {size: int}
nodes:
  all:
    batch:
      over: "{{ range(input.size) }}"
      nodes:
        double:
          code:
            with: {item: "{{ item }}"}
            python: |
              def main(args):
                return {"n": args.params["item"] * 2}
      collect: "{{ double.n }}"
outputs: {result: "{{ all.results }}"}
