cases:
  - name: a question goes back to research, and a fault back to code
    input: {query: A script that counts the words of a file.}
    given:
      research:
        - calls: [{write_file: {path: SPEC.md, content: "# Word count\n"}}]
        - wrote SPEC.md
        - calls: [{state_transition: {state: code, message: SPEC.md is written.}}]
        - calls: [{state_transition: {state: code, message: A hyphen does not split a word.}}]
      code:
        - calls: [{state_transition: {state: research, message: "Does a hyphen split a word?"}}]
        - calls: [{write_file: {path: count.py, content: "print(len(input().split()))\n"}}]
        - wrote count.py
        - calls: [{state_transition: {state: refine, message: count.py is written.}}]
        - calls: [{state_transition: {state: refine, message: It reads the whole file now.}}]
      refine:
        - calls: [{state_transition: {state: code, message: It reads only one line.}}]
        - calls: [{state_transition: {state: exit, message: count.py meets SPEC.md.}}]
    expect:
      path: [research, code, research, code, refine, code, refine, exit]
      output: {output: count.py meets SPEC.md.}
      asked: {code: It reads only one line.}
