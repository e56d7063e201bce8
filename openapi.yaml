openapi: 3.1.0
info:
  title: slabd
  version: 0.1.0
  summary: Pieces of model weights and simulation frames over HTTP.
  license: {name: MIT, identifier: MIT}
  description: |
    - Every GET has a HEAD. An unknown or repeated query parameter is 400, but `match` may repeat.
    - Errors are `application/problem+json`, and their `detail` names the cause and the way out.
    - A model's or a trajectory's name may hold `/`, plain or as `%2F`. Past its first segment the
      name stops at a plain route word: `tensors`, `batch`, `stats` or `diff` for a model, `frames`
      or `file` for a trajectory. A tensor's name is one segment. Each item's `url` is escaped to suit.
    - JSON has no NaN or infinities, so they are the strings `"NaN"`, `"Infinity"` and `"-Infinity"`.
    - A URL may be 56 KiB long, and a JSON body 16 MiB.
servers:
  - url: /
tags:
  - {name: service, description: The server itself}
  - {name: models, description: Models and their tensors}
  - {name: frames, description: Trajectories and their frames}
  - {name: ingest, description: "Adding files, and the jobs that do it"}

paths:
  /:
    get:
      tags: [service]
      operationId: getIndex
      summary: List the routes
      responses:
        "200":
          description: Links to follow, and every route with its query parameters.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Index"}
        default: {$ref: "#/components/responses/Problem"}
  /openapi.yaml:
    get:
      tags: [service]
      operationId: getOpenapi
      summary: Get this document
      responses:
        "200":
          description: The OpenAPI description.
          content:
            application/yaml: {}
        default: {$ref: "#/components/responses/Problem"}
  /healthz:
    get:
      tags: [service]
      operationId: getHealth
      summary: Check that the process serves
      responses:
        "200": {$ref: "#/components/responses/Probe"}
        default: {$ref: "#/components/responses/Problem"}
  /readyz:
    get:
      tags: [service]
      operationId: getReadiness
      summary: Check that the start-up scan has ended
      description: Bad files do not keep the server from being ready.
      responses:
        "200": {$ref: "#/components/responses/Probe"}
        "503": {$ref: "#/components/responses/Busy"}
        default: {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      tags: [service]
      operationId: getMetrics
      summary: Get metrics for Prometheus
      responses:
        "200":
          description: The buffer pool, the connections, and the replies by status code.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: "#/components/responses/Problem"}

  # Models

  # Frames

  # Ingest

components:
  parameters:
    limit:
      name: limit
      in: query
      description: The most items on a page. With 0 the reply only counts.
      schema: {type: integer, minimum: 0, maximum: 100000, default: 1000}
    cursor:
      name: cursor
      in: query
      description: Opaque. It comes in the `next` of the page before.
      schema: {type: string}
    match:
      name: match
      in: query
      description: Keeps the names that fit any of these globs. `*` also crosses `.` and `/`.
      schema: {type: array, items: {type: string}}
    version:
      name: version
      in: query
      description: The reply is 409 unless this is the current version.
      schema: {type: string}
    Range:
      name: Range
      in: header
      description: One range of the reply's bytes. Several at once get the whole reply.
      schema: {type: string, examples: [bytes=0-1023]}
    If-Range:
      name: If-Range
      in: header
      description: "`Range` applies only while this is the reply's `ETag`."
      schema: {type: string}
    If-None-Match:
      name: If-None-Match
      in: header
      description: The reply is 304 if its `ETag` is among these.
      schema: {type: string}

  headers:
    Slabd-Version:
      description: Changes whenever the content of the model or trajectory does.
      schema: {type: string}
    ETag:
      description: A strong tag for these bytes.
      schema: {type: string}
    Content-Range:
      description: The bytes sent, and the length of the whole reply.
      schema: {type: string, examples: [bytes 0-1023/4096]}

  responses:
    Problem:
      description: |
        400 is a malformed request, 403 a path outside the data folders, 404 an unknown name, 409 a
        clash with what is stored, 413 a limit passed, 422 a bad file, 503 overload and 507 a full disk.
      content: &problem
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Busy:
      description: Not now; try again.
      headers:
        Retry-After:
          description: Seconds to wait.
          schema: {type: integer}
      content: *problem
    NotModified:
      description: The `ETag` is among those of `If-None-Match`.
    RangeNotSatisfiable:
      description: The range is malformed, or starts past the end.
      headers:
        Content-Range: {$ref: "#/components/headers/Content-Range"}
      content: *problem
    Probe:
      description: All is well.
      content:
        application/json:
          schema:
            type: object
            required: [status]
            properties:
              status: {enum: [ok, ready]}

  schemas:
    Problem:
      type: object
      required: [status, title, detail]
      properties:
        status: {type: integer}
        title: {type: string}
        detail: {type: string}
    Page:
      description: What every list has. Each list says what its `items` are.
      type: object
      required: [items, total, next]
      properties:
        items: {type: array}
        total: {type: integer, description: The items on all pages.}
        next: {type: [string, "null"], description: The URL of the next page.}
    Index:
      type: object
      required: [name, version, links, routes]
      properties:
        name: {const: slabd}
        version: {type: string}
        links: {type: object, additionalProperties: {type: string}}
        routes:
          type: array
          items:
            type: object
            required: [method, path, parameters]
            properties:
              method: {type: string}
              path: {type: string}
              parameters: {type: array, items: {type: string}}

    # Models

    # Frames

    # Ingest
