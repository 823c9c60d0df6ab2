# Needs no model:
#   wf run workflows/links.yaml -i 'urls=["https://example.com", "https://example.com/gone"]'
description: Check a list of links, four at a time, and say which are broken.
inputs:
  urls: list<string>
nodes:
  fetch:
    each: {over: "{{ input.urls }}", concurrency: 4, keep_going: true}    # one failed item does not stop the rest
    http: "{{ item }}"
    timeout: 10s                          # these two hold for each item
    retry: 1
    next:
      - report if fetch.errors
      - fine
  report:
    text: |-
      {{ fetch.errors | length }} of {{ input.urls | length }} links are broken:
      {%- for error in fetch.errors %}
      - {{ input.urls[error.index] }}: {{ error.message }}
      {%- endfor %}
  fine:
    text: All {{ input.urls | length }} links work.
