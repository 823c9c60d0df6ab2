cases:
  - name: an approved edit is made
    given:
      proofread:                          # the model's replies, the tools' results and the answers, as they come
        - calls: [{glob: {pattern: "*.md"}}]
        - "a.md\nb.md"
        - calls: [{read_file: {path: a.md}}, {read_file: {path: b.md}}]
        - All is well.
        - We recieve mail.
        - calls: [{edit_file: {path: b.md, old_string: recieve, new_string: receive}}]
        - answer: yes
        - edited b.md
        - "b.md: recieve → receive"
    expect:
      output: {changes: "b.md: recieve → receive"}
      asked:
        proofread: {name: edit_file, arguments: {path: b.md}}

  - name: the agent is told of a refusal
    given:
      proofread:
        - calls: [{edit_file: {path: b.md, old_string: colour, new_string: color}}]
        - answer: no
        - Nothing was changed.
    expect:
      output: {changes: Nothing was changed.}
      asked: {proofread: did not approve}
