openapi: 3.1.0
info:
  title: wf
  version: "1"
  description: |
    The API of `wf serve`. Times are milliseconds since 1970. Paths of files are relative to the served folder, with `/`.
    Values may hold integers of 64 bits, so a client must parse JSON without rounding them.

    The link that the server prints is `http://HOST:PORT/#token=TOKEN`, with `&run=RUN` added by `wf run --ui`.
    Send the token as `Authorization: Bearer TOKEN`.

    The page is `/` (index.html), `/app.js` and `/app.css`. Its Content-Security-Policy allows scripts, styles, fonts and
    connections from this origin alone, images also from `data:` and `blob:`, and inline styles; no inline script or `eval`.

    `/openapi.json` is this description, and needs no token. `/mcp` needs it, and speaks MCP's Streamable HTTP.

    Every error is an `Error`: 400 a malformed request; 401 no token or a wrong one; 403 a foreign Host or Origin, or a path
    that may not be used; 404 not there; 405 a method that the path does not take; 409 not possible as things stand; 413 too
    large a body; 422 a workflow, an input, an answer or a setting that does not fit; 429 too much at once (see
    `Retry-After`); 500 a fault of the server.
security: [{token: []}]
paths:
  /healthz:
    get:
      operationId: health
      security: []
      responses:
        "200":
          description: The server is up.
          content:
            application/json:
              schema: {type: object, required: [status], properties: {status: {const: ok}}}
        default: &error {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: metrics
      responses:
        "200": {description: In Prometheus's text format., content: {text/plain: {schema: {type: string}}}}
        default: *error

  /api/workflows:
    get:
      operationId: listWorkflows
      summary: The workflows under the folder as they are now, broken ones too, by path.
      responses:
        "200":
          description: The workflows.
          content:
            application/json:
              schema:
                type: object
                required: [folder, version, workflows]
                properties:
                  folder: {type: string, description: "The served folder, as an absolute path."}
                  version: {type: string, description: Of wf.}
                  workflows: {type: array, items: {$ref: "#/components/schemas/Workflow"}}
        default: *error
  /api/file:
    parameters:
      - {name: path, in: query, required: true, schema: {type: string, minLength: 1}, example: hello.yaml}
    get:
      operationId: readFile
      summary: A workflow of any format, or a `*.test.yaml`. Poll it to learn of a change on disk.
      responses:
        "200": &file {description: The file., content: {application/json: {schema: {$ref: "#/components/schemas/File"}}}}
        default: *error
    put:
      operationId: writeFile
      summary: Writes a workflow or a test, whose name ends in `.yaml` or `.yml`. Text with faults is saved too.
      description: |
        The text is written byte for byte, with the file's keys in place of their stand-ins, and missing folders are
        made. It is refused with 409 if `version` is not that
        of the file on disk, or is null and the file is there; the error's `version` is then the one on disk. An imported
        file, and one that is no workflow or test, is never overwritten (403).
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [text]
              additionalProperties: false
              properties:
                text: {type: string}
                version: {type: [string, "null"], description: "As it was read. Null or absent only creates."}
      responses: {"200": *file, default: *error}
  /api/check:
    post:
      operationId: check
      summary: Checks text as if it were the file at `path`, which need not be there. Faults give 200.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path]
              additionalProperties: false
              properties:
                path: {type: string, minLength: 1}
                text: {type: [string, "null"], description: "Without it, the file on disk is checked."}
      responses:
        "200":
          description: What was found.
          content:
            application/json:
              schema:
                type: object
                required: [diagnostics, graph]
                properties:
                  diagnostics: {type: array, items: {$ref: "#/components/schemas/Diagnostic"}}
                  graph:
                    description: Null if the text cannot be read at all. With other errors it holds what could be made out.
                    anyOf: [{$ref: "#/components/schemas/Graph"}, {type: "null"}]
        default: *error
  /api/schema:
    get:
      operationId: schema
      summary: The JSON Schema (draft 7) of the language, with the script kinds and plugins that a file at `path` can use.
      parameters:
        - {name: path, in: query, schema: {type: string}, description: "A workflow's path; by default one at the top of the folder."}
      responses:
        "200": {description: The schema., content: {application/json: {schema: {$ref: "#/components/schemas/Language"}}}}
        default: *error

  /api/runs:
    get:
      operationId: listRuns
      summary: The runs and batches that were started in the folder, the latest first. Turns of chats are left out.
      parameters:
        - {name: workflow, in: query, schema: {type: string}, description: Only those of the file at this path.}
        - {name: status, in: query, schema: {$ref: "#/components/schemas/Status"}}
        - {name: before, in: query, schema: {type: string}, description: "Only those older than this run, for the next page."}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: A page of them.
          content:
            application/json:
              schema:
                type: object
                required: [runs, more]
                properties:
                  runs: {type: array, items: {$ref: "#/components/schemas/RunRow"}}
                  more: {type: boolean}
        default: *error
    post:
      operationId: startRun
      summary: Starts a run, and answers once its start is recorded.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [workflow]
              additionalProperties: false
              properties:
                workflow: &workflow {type: string, minLength: 1, description: "Its path, with or without the extension; or its name.", examples: [hello.yaml]}
                input: &input {type: [object, "null"]}
                id: &id {type: [string, "null"], minLength: 1, maxLength: 100, description: "The run's id, of letters, digits, `.`, `_` and `-`; 409 if it is taken."}
                model: &model {type: [string, "null"], description: Beats every model that the files name.}
                limits: &limits {$ref: "#/components/schemas/Limits"}
      responses:
        "200": &started
          description: The run to follow.
          content:
            application/json:
              schema: {type: object, required: [run], properties: {run: {type: string}}}
        default: *error
  /api/runs/{run}:
    parameters: &run
      - {name: run, in: path, required: true, schema: {type: string}, example: first, description: "A run's whole id. `BATCH:INDEX` is a row of a batch."}
    get:
      operationId: getRun
      summary: The object that `wf run --json` prints. Its status may also be `running`.
      responses:
        "200": &report {description: How it stands., content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}}
        default: *error
  /api/runs/{run}/workflow:
    parameters: *run
    get:
      operationId: getRunWorkflow
      summary: What the run was started with, whatever the file holds now.
      responses:
        "200":
          description: Its workflow and its input.
          content:
            application/json:
              schema:
                type: object
                required: [row, input, forked_from, text, graph]
                properties:
                  row: {$ref: "#/components/schemas/RunRow"}
                  input: {description: Null for a batch.}
                  forked_from: {type: [string, "null"]}
                  text: {type: string, description: "The stored workflow as YAML, with no comments: what to edit for a fork."}
                  graph: {$ref: "#/components/schemas/Graph"}
        default: *error
  /api/runs/{run}/visits:
    parameters: *run
    get:
      operationId: listVisits
      summary: Each visit of a node, followed by those inside it, as `wf show` lists them.
      parameters:
        - {name: address, in: query, schema: {type: string}, description: "Only this visit, and with the `request` of each effect."}
        - {name: node_path, in: query, schema: {type: string}, description: Only the visits of this node.}
        - &offset {name: offset, in: query, schema: {type: integer, minimum: 0, maximum: 4294967295, default: 0}}
        - &limit {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: A page of them.
          content:
            application/json:
              schema:
                type: object
                required: [total, visits]
                properties:
                  total: {type: integer}
                  visits: {type: array, items: {$ref: "#/components/schemas/Visit"}}
        default: *error
  /api/runs/{run}/events:
    parameters: *run
    get:
      operationId: followRun
      summary: The run's events from its start, and then as they happen.
      description: |
        Server-sent events with no `event:` field, whose `data:` is an `Event`. Comments keep the connection alive.

        `run_started`, `node_started`, `node_finished`, `node_failed`, `routed`, `emitted` and `effect_finished` are durable.
        Each has an `id:`, a growing integer that follows from the journal, and so holds across reloads and restarts. With
        `Last-Event-ID`, each later one comes exactly once. A second `run_started` means that the run has begun again on a
        mended file, and all before it is void.

        The other events have no id, say how things stand, and may be missed or repeated around a new connection. A new
        connection is told what waits (`waiting`) and what each reply under way has said (`text` with `whole`).

        `run_stopped` comes each time the run stops. The stream ends after it if the run has succeeded, failed or been
        cancelled; it stays open while the run waits or is `interrupted`. If it ends in any other way, connect again.

        A batch has only `progress` and `run_stopped`; follow `BATCH:INDEX` for the events of a row.
      parameters:
        - {name: Last-Event-ID, in: header, schema: {type: integer, minimum: 0, maximum: 9007199254740991}}
        - {name: follow, in: query, schema: {type: boolean, default: true}, description: "With false, it ends after what has happened so far."}
      responses:
        "200":
          description: The stream. `Event` describes the data of each.
          content: {text/event-stream: {schema: {}, x-data: {$ref: "#/components/schemas/Event"}}}
        default: *error
  /api/runs/{run}/answer:
    parameters: *run
    post:
      operationId: answer
      summary: Answers what the run waits for, and lets it go on. With 422 the answer does not fit, and the run still waits.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [answer]
              additionalProperties: false
              properties:
                answer: {description: "Text is read as if it were typed, and an empty one takes the default. An object may edit the default in part."}
                to: {type: [string, "null"], description: "The id, address or node of what waits; by default the first."}
      responses: {"200": *started, default: *error}
  /api/runs/{run}/cancel:
    parameters: *run
    post:
      operationId: cancel
      summary: Stops a run or a batch for good, and answers once it has stopped.
      responses: {"200": *report, default: *error}
  /api/runs/{run}/resume:
    parameters: *run
    post:
      operationId: resume
      summary: Goes on after a failure, a limit or an interruption. Of a batch, it runs the rows that have not succeeded.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                redo: &redo {type: boolean, description: Repeat writes without asking.}
                reload: {type: boolean, description: "Begin again on the file as it is now, reusing what is recorded."}
                model: *model
                limits: *limits
      responses: {"200": *started, default: *error}
  /api/runs/{run}/fork:
    parameters: *run
    post:
      operationId: fork
      summary: Starts a new run that reuses each recorded result whose request is unchanged.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                text: {type: [string, "null"], description: "An edited workflow, which need not be saved."}
                path: {type: [string, "null"], description: "Where `text` stands (by default the run's file); or with no `text`, the file to run."}
                at: {type: [string, "null"], description: "A node's name. From its first start on, nothing is reused."}
                input: {type: [object, "null"], description: Inputs that replace the parent's.}
                id: *id
                redo: *redo
                model: *model
                limits: *limits
      responses: {"200": *started, default: *error}
  /api/runs/{run}/test:
    parameters: *run
    post:
      operationId: saveAsTest
      summary: Adds the run as a case to a test file, as `wf test --record` does. 422 says why it cannot be one.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                path: {type: [string, "null"], description: "A `*.test.yaml`; by default the one beside the workflow."}
      responses:
        "200":
          description: Where it is.
          content: {application/json: {schema: {type: object, required: [path], properties: {path: {type: string}}}}}
        default: *error

  /api/schedules:
    get:
      operationId: listSchedules
      summary: The folder's workflows that have a `schedule` or a `webhook`, broken ones too, by path.
      responses:
        "200":
          description: The schedules and the webhooks.
          content:
            application/json:
              schema:
                type: object
                required: [schedules, webhooks]
                properties:
                  schedules:
                    type: array
                    items: &schedule
                      type: object
                      required: [workflow, name, description, cron, tz, paused, next, next_local, last, error]
                      properties:
                        workflow: {type: string, description: Its path.}
                        name: {type: string}
                        description: {type: string}
                        cron: {type: string}
                        tz: {type: string}
                        paused: {type: boolean}
                        next: {type: array, items: {type: integer}, description: The next three ticks; none while it is paused or has an error.}
                        next_local: {type: array, items: {type: string}, description: "The same in its zone, as RFC 3339."}
                        last: &last_run
                          type: [object, "null"]
                          description: The latest run that it started, unless that has been removed.
                          required: [run, status, started]
                          properties:
                            run: {type: string}
                            status: {enum: [running, succeeded, failed, waiting, interrupted, cancelled]}
                            started: {type: integer}
                        error: {type: [string, "null"], description: Why it starts no runs.}
                  webhooks:
                    type: array
                    items:
                      type: object
                      required: [workflow, name, description, path, last, error]
                      properties:
                        workflow: {type: string}
                        name: {type: string}
                        description: {type: string}
                        path: {type: string, description: "Where deliveries go: `/hooks/NAME`."}
                        last: *last_run
                        error: {type: [string, "null"]}
        default: *error
  /api/schedules/pause:
    post:
      operationId: pauseSchedule
      summary: Starts no more ticks. A run that is under way goes on.
      requestBody: &of_a_schedule
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [workflow]
              additionalProperties: false
              properties: {workflow: {type: string, description: "A path, with or without its extension, or a name."}}
      responses: &with_the_schedule
        "200": {description: The schedule., content: {application/json: {schema: *schedule}}}
        default: *error
  /api/schedules/resume:
    post:
      operationId: resumeSchedule
      summary: Starts ticks again, from the next one on.
      requestBody: *of_a_schedule
      responses: *with_the_schedule
  /hooks/{name}:
    post:
      operationId: deliver
      summary: Starts the workflow whose `webhook` has this name, unless this delivery has started it before.
      description: |
        It needs no token, and takes any Host. It must be signed as the webhook's `scheme` says, or else gives 401.
        A webhook whose file or secret has a fault gives 500.
      security: []
      parameters: [{name: name, in: path, required: true, schema: {type: string}}]
      requestBody: {content: {application/json: {schema: {}}}}
      responses:
        "200":
          description: The delivery is recorded.
          content:
            application/json:
              schema:
                type: object
                required: [run, repeated]
                properties:
                  run: {type: [string, "null"], description: Null if the webhook's `if` does not hold.}
                  repeated: {type: boolean, description: The run is that of an earlier delivery.}
        default: *error

  /api/batches:
    post:
      operationId: startBatch
      summary: Starts a run for each row of a table. Give exactly one of `items`, `rows` and `upload`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [workflow]
              additionalProperties: false
              properties:
                workflow: *workflow
                items: {type: [string, "null"], description: "The path of a CSV, TSV, JSON, JSON Lines or xlsx file in the folder."}
                rows: {type: [array, "null"], items: {type: object}}
                upload:
                  type: [object, "null"]
                  required: [name, base64]
                  additionalProperties: false
                  properties:
                    name: {type: string, description: Its extension tells the format.}
                    base64: {type: string}
                sheet: {type: [string, "null"]}
                map: {type: [object, "null"], additionalProperties: {type: string}, description: "By input, the column that fills it."}
                concurrency: {type: [integer, "null"], minimum: 1, maximum: 256, description: 8 by default.}
                id: *id
                model: *model
                limits: *limits
      responses: {"200": *started, default: *error}
  /api/batches/{run}:
    parameters: *run
    get:
      operationId: getBatch
      summary: A batch's progress, and a page of its rows in order.
      parameters: [*offset, *limit]
      responses:
        "200":
          description: The batch. `batch.rows.total` is the number of rows.
          content:
            application/json:
              schema:
                allOf:
                  - {$ref: "#/components/schemas/RunRow"}
                  - type: object
                    required: [batch, rows]
                    properties:
                      rows:
                        type: array
                        items:
                          type: object
                          required: [index, input, status, output, error]
                          properties:
                            index: {type: integer}
                            input: {}
                            status: {enum: [pending, succeeded, failed, waiting, cancelled]}
                            output: {}
                            error: {$ref: "#/components/schemas/RunError"}
        default: *error
  /api/inbox:
    get:
      operationId: inbox
      summary: All that waits for a person, the oldest run first; of one batch, the first 1,000 rows.
      responses:
        "200":
          description: The questions.
          content:
            application/json:
              schema:
                type: object
                required: [waiting]
                properties:
                  waiting:
                    type: array
                    items:
                      allOf:
                        - {$ref: "#/components/schemas/Waiting"}
                        - type: object
                          required: [run, workflow, since]
                          properties:
                            run: {type: string, description: "Answer this run, with `to` set to `id`."}
                            index: {type: integer, description: "The row, if the run is a batch."}
                            workflow: {type: string}
                            since: {type: integer}
        default: *error

  /api/chats:
    get:
      operationId: listChats
      summary: The latest 100 chats of the folder, the latest first.
      responses:
        "200":
          description: The chats.
          content:
            application/json:
              schema:
                type: object
                required: [chats]
                properties:
                  chats:
                    type: array
                    items:
                      type: object
                      required: [chat, title, turns, updated]
                      properties: {chat: {type: string}, title: {type: string}, turns: {type: integer}, updated: {type: integer}}
        default: *error
    post:
      operationId: startChat
      summary: Makes a chat by starting its first turn.
      description: |
        A turn is a run. Follow its events for `text`; answer it when it waits, as for the approval of a tool; cancel it
        to stop it. When it has succeeded, the reply is its output's `text`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [message]
              additionalProperties: false
              properties:
                message: &message {type: string, pattern: '[^\t-\r \u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]', description: Not only white space.}
                workflow: {type: [string, "null"], description: "An agent or a workflow. With none, it is the built-in assistant on `model`."}
                input: {type: [object, "null"], description: The workflow's inputs besides the message.}
                goal: {type: [string, "null"], description: "The goal whose `chat` it becomes, and which pays for its turns."}
                model: *model
      responses:
        "200": &turn
          description: The turn to follow.
          content:
            application/json:
              schema:
                type: object
                required: [chat, run, warnings]
                properties: {chat: {type: string}, run: {type: string}, warnings: {type: array, items: {type: string}}}
        default: *error
  /api/chats/{chat}:
    parameters: &chat [{name: chat, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getChat
      responses:
        "200":
          description: The conversation.
          content:
            application/json:
              schema:
                type: object
                required: [chat, workflow, model, turns]
                properties:
                  chat: {type: string}
                  workflow: {type: [string, "null"]}
                  model: {type: [string, "null"]}
                  turns:
                    description: The oldest first. Follow the last one if it is `running` or `waiting`.
                    type: array
                    items:
                      type: object
                      required: [run, message, reply, status, error, waiting, usage, started]
                      properties:
                        run: {type: string}
                        message: {type: string}
                        reply: {type: [string, "null"]}
                        status: {$ref: "#/components/schemas/Status"}
                        error: {$ref: "#/components/schemas/RunError"}
                        waiting: &waiting {type: array, items: {$ref: "#/components/schemas/Waiting"}}
                        usage: &usage {$ref: "#/components/schemas/Usage"}
                        started: {type: integer}
        default: *error
  /api/chats/{chat}/turns:
    parameters: *chat
    post:
      operationId: sendTurn
      summary: Starts the next turn. 409 while the last one runs; one that only waits is cancelled.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [message]
              additionalProperties: false
              properties: {message: *message, model: {type: [string, "null"], description: From this turn on.}}
      responses: {"200": *turn, default: *error}

  /api/goals:
    get:
      operationId: listGoals
      summary: The folder's goals, the latest first.
      responses:
        "200":
          description: The goals.
          content: {application/json: {schema: {type: object, required: [goals], properties: {goals: {type: array, items: {$ref: "#/components/schemas/Goal"}}}}}}
        default: *error
    post:
      operationId: createGoal
      summary: It needs a `title`. Its tasks start as they become ready.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/GoalEdit"}}}}
      responses:
        "200": &goal
          description: The goal, with `tasks`.
          content: {application/json: {schema: {$ref: "#/components/schemas/Goal"}}}
        default: *error
  /api/goals/{goal}:
    parameters: [&goal_id {name: goal, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getGoal
      responses: {"200": *goal, default: *error}
    patch:
      operationId: editGoal
      summary: What is left out stays. A new budget sets a goal going that was out of it.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/GoalEdit"}}}}
      responses: {"200": *goal, default: *error}
  /api/goals/{goal}/tasks:
    parameters: [*goal_id]
    post:
      operationId: addTask
      summary: It needs a `title`. An unknown need or assignee, or a cycle, gives 422.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TaskEdit"}}}}
      responses:
        "200": &task
          description: The task.
          content: {application/json: {schema: {$ref: "#/components/schemas/Task"}}}
        default: *error
  /api/goals/{goal}/files:
    parameters: [*goal_id]
    get:
      operationId: listGoalFiles
      summary: Up to 10,000, less links and hidden ones.
      responses:
        "200":
          description: The files.
          content: {application/json: {schema: {type: object, required: [files], properties: {files: {type: array, items: {$ref: "#/components/schemas/GoalFile"}}}}}}
        default: *error
  /api/goals/{goal}/file:
    parameters: [*goal_id, {name: path, in: query, required: true, schema: {type: string, minLength: 1}}]
    get:
      operationId: readGoalFile
      responses:
        "200": &goal_file
          description: "`text` is null if it is no text."
          content: {application/json: {schema: {type: object, required: [path, text], properties: {path: {type: string}, text: {type: [string, "null"]}}}}}
        default: *error
    put:
      operationId: writeGoalFile
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [text], additionalProperties: false, properties: {text: {type: string}}}}}}
      responses: {"200": *goal_file, default: *error}
  /api/tasks:
    get:
      operationId: listTasks
      summary: Those of all goals; with `since`, those that have changed since.
      parameters:
        - {name: since, in: query, schema: {type: integer, minimum: 0, maximum: 18446744073709551615}}
      responses:
        "200":
          description: The tasks.
          content: {application/json: {schema: {type: object, required: [tasks], properties: {tasks: {type: array, items: {$ref: "#/components/schemas/Task"}}}}}}
        default: *error
  /api/tasks/{task}:
    parameters: [{name: task, in: path, required: true, schema: {type: string}}]
    post:
      operationId: actOnTask
      summary: To complete, block, defer, reassign or cancel a task cancels its run.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TaskAction"}}}}
      responses: {"200": *task, default: *error}
  /api/assignees:
    get:
      operationId: listAssignees
      responses:
        "200":
          description: Each has a `title` too.
          content: {application/json: {schema: {type: object, required: [assignees], properties: {assignees: {type: array, items: {$ref: "#/components/schemas/Assignee"}}}}}}
        default: *error
  /api/previews:
    get:
      operationId: listPreviews
      summary: What chats have proposed, the oldest first.
      parameters:
        - {name: status, in: query, schema: {enum: [pending, applied, rejected, stale]}}
        - {name: chat, in: query, schema: {type: string}}
        - {name: goal, in: query, schema: {type: string}}
      responses:
        "200":
          description: The previews.
          content: {application/json: {schema: {type: object, required: [previews], properties: {previews: {type: array, items: {$ref: "#/components/schemas/Preview"}}}}}}
        default: *error
  /api/previews/{preview}/apply:
    parameters: &preview_id [{name: preview, in: path, required: true, schema: {type: string}}]
    post:
      operationId: applyPreview
      summary: Makes the change, whole and once. One that is stale or decided gives 409.
      responses:
        "200": &preview
          description: The preview.
          content: {application/json: {schema: {$ref: "#/components/schemas/Preview"}}}
        default: *error
  /api/previews/{preview}/reject:
    parameters: *preview_id
    post:
      operationId: rejectPreview
      responses: {"200": *preview, default: *error}
  /api/usage:
    get:
      operationId: getUsage
      summary: Of one goal or of the folder, by when runs started. Days are the server's.
      parameters:
        - {name: goal, in: query, schema: {type: string}}
      responses:
        "200":
          description: 24 hours and 7 days, the oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [day, week]
                properties:
                  day: &buckets {type: array, items: {$ref: "#/components/schemas/Bucket"}}
                  week: *buckets
        default: *error

  /api/settings:
    get:
      operationId: getSettings
      summary: The models of the folder's `wf.toml`, and the presets. No key is ever in it.
      responses:
        "200": &settings {description: The settings., content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}}
        default: *error
  /api/settings/default:
    put:
      operationId: setDefaultModel
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, properties: {model: {type: [string, "null"]}}}
      responses: {"200": *settings, default: *error}
  /api/settings/models/{name}:
    parameters: &name [{name: name, in: path, required: true, schema: {type: string}, example: fast}]
    put:
      operationId: setModel
      summary: Adds or changes `[models.NAME]`. A field that is absent stays, and a null one is removed. Comments stay.
      description: A new `base_url`, `provider` or `ID@PROVIDER` for a model that has a key needs `key` again, so that no key goes to another host.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                provider: &text {type: [string, "null"]}
                model: {type: [string, "null"], description: The id that the provider knows; by default the name.}
                base_url: *text
                price: {$ref: "#/components/schemas/Price"}
                context_window: &count {type: [integer, "null"], minimum: 1}
                key: {type: [string, "null"], description: "It goes to `.env`, which only its owner can read."}
      responses: {"200": *settings, default: *error}
    delete:
      operationId: removeModel
      responses: {"200": *settings, default: *error}
  /api/settings/models/{name}/try:
    parameters: *name
    post:
      operationId: tryModel
      summary: Asks a model of `wf.toml` for a few words. A failure gives 200 with `ok` false.
      responses:
        "200":
          description: Its reply, or why there is none.
          content:
            application/json:
              schema: {type: object, required: [ok, message], properties: {ok: {type: boolean}, message: {type: string}}}
        default: *error

  /v1/models:
    get:
      operationId: listModels
      summary: Each workflow that has no errors, as OpenAI lists models. Its id is its name, or its path if two share that.
      responses:
        "200":
          description: The list.
          content:
            application/json:
              schema:
                type: object
                required: [object, data]
                properties: {object: {const: list}, data: {type: array, items: {$ref: "#/components/schemas/OfferedModel"}}}
        default: *error
  /v1/chat/completions:
    post:
      operationId: complete
      summary: Runs a workflow as if it were a model.
      description: |
        The last user message fills the input `query`, or else the only required one; earlier messages fill `history`, if
        there is such an input. The reply is the output if that is text or has one field, and otherwise its JSON. If the
        run waits, the reply is its question, and the next message of that conversation answers it.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [model, messages]
              properties:
                model: *workflow
                messages:
                  type: array
                  minItems: 1
                  items: {type: object, required: [role], properties: {role: {type: string}, content: {}}}
                stream: {type: [boolean, "null"]}
                stream_options: {type: [object, "null"], properties: {include_usage: {type: [boolean, "null"]}}}
                input: {type: [object, "null"], description: The other inputs.}
      responses:
        "200":
          description: "A `chat.completion`, or with `stream` its chunks. The id is `chatcmpl-RUN`."
          content:
            application/json:
              schema: {type: object, required: [id, object, created, model, choices, usage]}
            text/event-stream: {schema: {}}
        default: *error

components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  responses:
    Error: {description: Why not., content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties:
            code: {enum: [malformed, unauthorized, forbidden, not_found, wrong_method, conflict, too_large, unfit, busy, run_failed, internal]}
            message: {type: string, description: "For people: the cause and the mend, with names in backticks."}
            diagnostics: {type: array, items: {$ref: "#/components/schemas/Diagnostic"}, description: Of a workflow that has errors.}
            version: {type: [string, "null"], description: "Of a file that has changed: the one on disk, or null if it is gone."}
    Format:
      description: Any but `workflow` and `test` is imported.
      enum: [workflow, canvas, state_graph, agent, test]
    Workflow:
      type: object
      required: [path, name, format, description, inputs, errors, warnings]
      properties:
        path: {type: string}
        name: {type: string}
        format: {$ref: "#/components/schemas/Format"}
        description: {type: string}
        inputs: &inputs {type: object, description: "A JSON Schema with `properties` (each may have `default` and `description`) and `required`."}
        errors: {type: integer}
        warnings: {type: integer}
    File:
      type: object
      required: [path, format, version, text, converted]
      properties:
        path: {type: string}
        format: {$ref: "#/components/schemas/Format"}
        version: {type: string, description: A hash of its bytes.}
        text: {type: string, description: "As on disk, with any CRLF and byte order mark, but with `hidden-key-…` for each key. Empty for an imported file, which may hold keys."}
        converted: {type: [string, "null"], description: "Of an imported file, its YAML: check and save that under a new name in the same folder."}
    Diagnostic:
      type: object
      required: [file, line, column, end_line, end_column, severity, message, help, node_path]
      properties:
        file: {type: [string, "null"], description: "The path that was checked, or that of a file that it calls."}
        line: &place {type: [integer, "null"], description: From 1. Columns count characters.}
        column: *place
        end_line: *place
        end_column: *place
        severity: {enum: [error, warning]}
        message: {type: string}
        help: {type: string}
        node_path: {type: [string, "null"], description: The innermost node that it is in.}
    Graph:
      type: object
      description: |
        A node's `path` is its name after those of the bodies around it, such as `retry_loop/draft`. A node with `each`
        has no body here.
      required: [name, description, inputs, start, vars, nodes, edges, reads]
      properties:
        name: {type: string}
        description: {type: string}
        inputs: *inputs
        start: {type: [string, "null"], description: The path of the first node.}
        vars: {type: array, items: {type: string}}
        nodes:
          description: In the order of the file, each followed by those of its body.
          type: array
          items:
            type: object
            required: [path, name, label, parent, kind, each, description, position, line, start, vars, outputs]
            properties:
              path: {type: string}
              name: {type: string}
              label: {type: string, description: "What events and reports call it: its `id`, or else its name."}
              parent: {type: [string, "null"], description: The path of the `loop` or `batch` whose body it is in.}
              kind: {type: string, description: "The key that the file writes; empty if it only routes."}
              each: {type: boolean}
              description: {type: string}
              position: {description: "What the file writes for `position`, or null."}
              line: {type: [integer, "null"]}
              start: {type: [string, "null"], description: "If it has a body, the path of the first node there."}
              vars: {type: array, items: {type: string}, description: A loop's own.}
              outputs:
                description: The fields of its output that are known, such as `text`, `data` and `data.score`.
                type: array
                items: {type: object, required: [name, type], properties: {name: {type: string}, type: {type: string}}}
        edges:
          description: One for each target of each route.
          type: array
          items:
            type: object
            required: [from, to, ends, route, on_error, guard, back]
            properties:
              from: {type: string}
              to: {type: [string, "null"], description: Null if it `ends`.}
              ends: {enum: [exit, break, null]}
              route: {type: integer, description: "Its position in `next`, or in `on_error`'s."}
              on_error: {type: boolean}
              guard: {type: [string, "null"]}
              back: {type: boolean, description: It returns to a node that has run.}
        reads:
          description: The data lines.
          type: array
          items:
            type: object
            required: [from, to, field]
            properties:
              from: {type: string, description: "The path of the node whose output is read, or `input`."}
              to: {type: [string, "null"], description: "The path of the node that reads it; null for the workflow's `outputs` or `vars`."}
              field: {type: [string, "null"], description: The first field after the name.}
    Language:
      type: object
      description: |
        `definitions.node.properties` has the keys of a node: the common ones, and one for each kind, in place with no `$ref`
        but to `#/definitions/node` for the nodes of a body. Each argument's schema has `x-form`, which says what control
        suits it, one of: `value` (evaluated; `x-type` is its type, and a `{{ }}` template always fits), `literal` (with
        `x-type`), `text`, `prompt`, `code` (with `x-language`), `url`, `schema`, `options`, `duration`, `model`, `tools`,
        `team`, `skills`, `tool_call` (`{name, with}`), `keys` (`properties`, `required`; `x-shorthand` is the key that a
        lone scalar stands for; `x-exclusive` lists groups of keys of which at most one is written), `list` (`items`, or one
        alone), `mapping` (`additionalProperties`), `routes`, `expression`, `nodes`.
      required: [definitions, x-kinds, x-tools, x-models]
      properties:
        definitions: {type: object}
        x-kinds:
          description: The palette.
          type: array
          items:
            type: object
            required: [name, description, scripted]
            properties: {name: {type: string}, description: {type: string}, scripted: {type: boolean}}
        x-tools:
          description: What a `tool` node and an agent can call.
          type: array
          items:
            type: object
            required: [name, description, parameters, writes, built_in]
            properties:
              name: {type: string}
              description: {type: string}
              parameters: {type: [object, "null"], description: "A JSON Schema of `with`; null if that is not known before a run."}
              writes: {type: boolean}
              built_in: {type: boolean}
        x-models: {type: array, items: {type: string}, description: The names in `wf.toml`.}
    Limits:
      type: [object, "null"]
      additionalProperties: false
      properties:
        visits: &amount {type: integer, minimum: 1, maximum: 18446744073709551615}
        tokens: *amount
        cost: {type: number, exclusiveMinimum: 0}
        time: {type: [string, number], minimum: 0, description: "A duration such as `5m`, or seconds."}
    Status: {enum: [running, succeeded, failed, waiting, interrupted, cancelled]}
    Usage:
      type: object
      required: [input_tokens, output_tokens]
      properties:
        input_tokens: {type: integer}
        output_tokens: {type: integer}
        cost: {type: number, description: Absent if no model that was called has a price.}
        unpriced_tokens: {type: integer}
    Failure:
      type: object
      required: [kind, message]
      properties: {kind: {type: string}, message: {type: string}}
    RunError:
      type: [object, "null"]
      required: [node, kind, message]
      properties: {node: *text, kind: {type: string}, message: {type: string}, help: {type: string}}
    Waiting:
      type: object
      required: [id, node, address, prompt]
      properties:
        id: {type: string}
        node: {type: string}
        address: {type: string}
        prompt: {type: string}
        options: {type: array, items: {type: string}}
        schema: {description: A JSON Schema of the answer.}
        default: {}
        deadline: {type: integer}
        in_doubt: {type: boolean, description: It is a write that will not be repeated unasked.}
    Tally:
      type: object
      required: [total, succeeded, failed, waiting]
      properties: {total: {type: integer}, succeeded: {type: integer}, failed: {type: integer}, waiting: {type: integer}}
    Batch:
      type: object
      required: [items, concurrency, rows]
      properties: {items: {type: string}, out: *text, concurrency: {type: integer}, rows: {$ref: "#/components/schemas/Tally"}}
    Report:
      type: object
      required: [run, status, output, path, usage, time_ms, error, waiting]
      properties:
        run: {type: string}
        status: {enum: [running, succeeded, failed, waiting, cancelled]}
        interrupted: {const: true, description: "There if it is `cancelled` only by a signal or a crash, and can be resumed."}
        output: {description: Null unless it succeeded.}
        path: {type: array, items: {type: string}}
        usage: *usage
        time_ms: {type: integer}
        error: {$ref: "#/components/schemas/RunError"}
        waiting: *waiting
        batch: {$ref: "#/components/schemas/Batch"}
    RunRow:
      type: object
      required: [run, workflow, folder, file, started, updated, status, usage, time_ms, error, waiting]
      properties:
        run: {type: string}
        workflow: {type: string, description: Its name.}
        folder: {type: string}
        file: {type: string, description: "Its path, from the served folder if it is in that."}
        started: {type: integer}
        updated: {type: integer}
        status: {$ref: "#/components/schemas/Status"}
        usage: *usage
        time_ms: {type: integer}
        error: {$ref: "#/components/schemas/RunError"}
        waiting: *waiting
        batch: {$ref: "#/components/schemas/Batch"}
    Place:
      type: object
      required: [address, node, node_path]
      properties:
        address:
          type: string
          description: |
            Of a visit: `all#1[3]/save#2~1` is the second visit and second attempt of `save`, in item 3 of `all`. An effect's
            is that of its visit, then `:STEP.CALL:EFFECT`.
        node: {type: string, description: The node's label.}
        node_path:
          type: string
          description: "The names in the address, `all/save`. Inside a callee or an `each` it is longer than any path of the graph."
    Visit:
      allOf:
        - &at {$ref: "#/components/schemas/Place"}
        - type: object
          required: [depth, kind, started, time_ms, input, output, error, next, usage, effects]
          properties:
            depth: {type: integer, description: How many bodies and calls are around it.}
            kind: {type: string}
            started: {type: integer}
            time_ms: {type: [integer, "null"], description: Null if it has not ended.}
            input: {description: Its evaluated arguments.}
            output: {}
            error: {anyOf: [&failure {$ref: "#/components/schemas/Failure"}, {type: "null"}]}
            next: *text
            usage: *usage
            effects:
              type: array
              items:
                type: object
                required: [effect, summary, time_ms, usage, reused]
                properties:
                  effect: &effect {type: string, description: "Such as `model`, `tool`, `mcp`, `http`, `code`, `shell`, `question` or `timer`."}
                  summary: {type: string}
                  request: {description: "A model's has `messages` (each `role`, `content`), `model`, `tools` and `schema`; a tool's, `name` and `arguments`."}
                  result: &result {description: "Unless there is an `error`. A model's has `text`, `reasoning` and any calls of tools."}
                  error: *failure
                  time_ms: {type: integer}
                  usage: *usage
                  reused: {type: boolean}
    Event:
      type: object
      required: [at, event]
      properties: {at: {type: integer}, event: {type: string}}
      oneOf:
        - required: [run, workflow, input]
          properties: {event: {const: run_started}, run: {type: string}, workflow: {type: string}, input: {}}
        - required: [run]
          properties: {event: {const: run_resumed}, run: {type: string}}
        - allOf: [*at]
          required: [depth, kind, input]
          properties: {event: {const: node_started}, depth: {type: integer}, kind: {type: string}, input: {}}
        - allOf: [*at]
          required: [depth, output]
          properties: {event: {const: node_finished}, depth: {type: integer}, output: {}, error: *failure}
        - allOf: [*at]
          required: [depth, error]
          properties: {event: {const: node_failed}, depth: {type: integer}, error: *failure}
        - allOf: [*at]
          required: [depth, route, on_error, to]
          properties: {event: {const: routed}, depth: {type: integer}, route: {type: integer}, on_error: {type: boolean}, to: {type: string}}
        - allOf: [*at]
          required: [effect, summary]
          properties: {event: {const: effect_started}, effect: *effect, summary: {type: string}}
        - allOf: [*at]
          required: [effect, summary, usage, took_ms, reused]
          properties:
            event: {const: effect_finished}
            effect: *effect
            summary: {type: string}
            result: *result
            error: *failure
            usage: *usage
            took_ms: {type: integer}
            reused: {type: boolean}
        - allOf: [*at]
          properties: {event: {const: effect_cancelled}}
        - allOf: [*at]
          required: [text]
          properties:
            event: {enum: [text, reasoning]}
            text: {type: string, description: A piece of a model's reply.}
            whole: {const: true, description: "It is all of the reply so far, in place of any earlier pieces."}
        - allOf: [*at]
          required: [why]
          properties: {event: {const: retrying}, why: {type: string, description: The pieces so far are void.}}
        - required: [node, text]
          properties: {event: {enum: [emitted, heard, warning]}, node: {type: string}, text: {type: string}}
        - required: [waiting]
          properties: {event: {const: waiting}, waiting: *waiting}
        - required: [rows, usage]
          properties: {event: {const: progress}, rows: {$ref: "#/components/schemas/Tally"}, usage: *usage}
        - allOf: [{$ref: "#/components/schemas/Report"}]
          properties: {event: {const: run_stopped}}
    Budget:
      type: object
      additionalProperties: false
      properties: {cost: {type: [number, "null"], exclusiveMinimum: 0}, tokens: {type: [integer, "null"], minimum: 1, maximum: 18446744073709551615}}
    Assignee:
      type: object
      required: [kind]
      properties:
        kind: {enum: [assistant, workflow, agent]}
        name: {type: [string, "null"], description: "A workflow's path, or an outside agent's name."}
    GoalEdit:
      type: object
      additionalProperties: false
      properties:
        title: &maybe_text {type: [string, "null"]}
        description: *maybe_text
        budget: {oneOf: [{$ref: "#/components/schemas/Budget"}, {type: "null"}], description: All of it. Null removes it.}
        heartbeat: {type: [string, number, "null"], description: "A duration of at least `1s`; or `off` or null."}
        status: {enum: [active, paused, met, null]}
        at_once: &maybe_count {type: [integer, "null"], minimum: 1, maximum: 18446744073709551615}
        per_assignee: *maybe_count
        max_heartbeats: *maybe_count
        tasks: {type: array, items: {$ref: "#/components/schemas/TaskEdit"}, description: To add.}
    TaskEdit:
      type: object
      additionalProperties: false
      properties:
        title: *maybe_text
        description: *maybe_text
        priority: &priority {type: [integer, "null"], format: int64}
        needs: &needs {type: [array, "null"], items: {type: string}, description: Ids or titles.}
        assignee: &assignee {oneOf: [{$ref: "#/components/schemas/Assignee"}, {type: [string, "null"]}]}
    TaskAction:
      oneOf:
        - type: object
          required: [action]
          additionalProperties: false
          properties: {action: {enum: [retry, cancel, interrupt]}}
        - type: object
          required: [action]
          additionalProperties: false
          properties: {action: {enum: [complete]}, result: *maybe_text}
        - type: object
          required: [action, reason]
          additionalProperties: false
          properties: {action: {enum: [block]}, reason: {type: string}}
        - type: object
          required: [action, until]
          additionalProperties: false
          properties: {action: {enum: [defer]}, until: {type: integer, minimum: 0, maximum: 9007199254740991}}
        - type: object
          required: [action, assignee]
          additionalProperties: false
          properties: {action: {enum: [reassign]}, assignee: {oneOf: [{$ref: "#/components/schemas/Assignee"}, {type: string}]}}
        - type: object
          required: [action, text]
          additionalProperties: false
          properties: {action: {enum: [message]}, text: {type: string}}
        - type: object
          required: [action]
          additionalProperties: false
          properties: {action: {enum: [edit]}, title: *maybe_text, description: *maybe_text, priority: *priority, needs: *needs, assignee: *assignee}
    Goal:
      type: object
      required: [id, title, description, status, reason, budget, spent, heartbeat_ms, next_heartbeat, chat, counts, created, updated, folder]
      properties:
        id: {type: string}
        title: {type: string}
        description: {type: string}
        status: {enum: [active, paused, met, blocked, out_of_budget]}
        reason: *maybe_text
        budget: {$ref: "#/components/schemas/Budget"}
        spent: {type: object, properties: {tokens: {type: integer}, cost: {type: [number, "null"]}, ms: {type: integer}}}
        at_once: {type: integer}
        per_assignee: {type: integer}
        heartbeat_ms: &maybe_integer {type: [integer, "null"]}
        max_heartbeats: {type: integer}
        next_heartbeat: {type: [integer, "null"], description: "Null also during one, and while work is in hand and nothing has changed."}
        chat: *maybe_text
        counts: {type: object, required: [to_confirm, in_progress, scheduled, done], additionalProperties: {type: integer}}
        created: {type: integer}
        updated: {type: integer}
        folder: {type: string}
        tasks: {type: array, items: {$ref: "#/components/schemas/Task"}}
    Task:
      type: object
      required: [id, goal, title, description, priority, needs, assignee, status, reason, not_before, run, result, created, updated]
      properties:
        id: {type: string}
        goal: {type: string}
        title: {type: string}
        description: {type: string}
        priority: {type: integer, description: Higher goes first.}
        needs: {type: array, items: {type: string}}
        assignee: {$ref: "#/components/schemas/Assignee"}
        status: {enum: [queued, deferred, running, waiting, blocked, failed, done, cancelled]}
        reason: *maybe_text
        not_before: *maybe_integer
        run: {type: [string, "null"], description: Of its latest attempt. It is named a moment before it starts.}
        result: *maybe_text
        messages: {type: array, items: {type: string}}
        attempts: {type: integer}
        created: {type: integer}
        updated: {type: integer}
    GoalFile:
      type: object
      required: [path, bytes, updated]
      properties: {path: {type: string}, bytes: {type: integer}, updated: {type: integer}}
    Preview:
      type: object
      required: [id, chat, run, goal, status, title, change, fields, created, result]
      properties:
        id: {type: string}
        chat: *maybe_text
        run: *maybe_text
        goal: *maybe_text
        status: {enum: [pending, applied, rejected, stale]}
        reason: {type: [string, "null"], description: Why it is stale.}
        title: {type: string}
        change: {type: object, properties: {type: {enum: [create_goal, update_goal, add_task, update_task, schedule]}}}
        fields:
          type: array
          items:
            type: object
            required: [label, before, after]
            properties:
              label: {type: string}
              before: *maybe_text
              after: {type: string}
              diagnostic: {type: boolean, description: "There if few people need the field, as with a file's path."}
        created: {type: integer}
        result: {type: [object, "null"], description: "Once applied: the `goal`, `task` or `workflow`."}
        folder: {type: string}
    Bucket:
      type: object
      required: [from, runs, tokens, cost, ms]
      properties:
        from: {type: integer}
        runs: {type: integer}
        tokens: {type: [integer, "null"], description: Null if none were counted.}
        cost: {type: [number, "null"], description: Null unless all of those have a price.}
        ms: {type: integer}
    Price:
      type: [object, "null"]
      description: Of a million tokens.
      required: [input, output]
      additionalProperties: false
      properties: {input: {type: number, minimum: 0}, output: {type: number, minimum: 0}}
    Settings:
      type: object
      required: [default_model, default_is_fixed, models, providers]
      properties:
        default_model: *text
        default_is_fixed: {type: boolean, description: "`WF_MODEL` sets it, and beats `wf.toml`."}
        models:
          type: array
          items:
            type: object
            required: [name, provider, model, base_url, price, context_window, key_variable, has_key]
            properties:
              name: {type: string}
              provider: *text
              model: *text
              base_url: {type: [string, "null"], description: With no password or query.}
              price: {$ref: "#/components/schemas/Price"}
              context_window: *count
              key_variable: *text
              has_key: {type: boolean}
        providers:
          type: array
          items:
            type: object
            required: [name, title, protocol, base_url, key_variable, has_key]
            properties:
              name: {type: string}
              title: {type: string}
              protocol: {enum: [chat_completions, messages]}
              base_url: {type: string}
              key_variable: {type: string}
              has_key: {type: boolean}
    OfferedModel:
      type: object
      required: [id, object, created, owned_by]
      properties: {id: {type: string}, object: {const: model}, created: {type: integer}, owned_by: {type: string}}
