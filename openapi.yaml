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
  /v1/models:
    get:
      tags: [models]
      operationId: listModels
      summary: List the models
      parameters:
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of models, in byte order of their names.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Page"
                  - properties:
                      items: {items: {$ref: "#/components/schemas/ModelSummary"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/models/{model}:
    parameters:
      - &model {name: model, in: path, required: true, schema: {type: string}}
    get:
      tags: [models]
      operationId: getModel
      summary: Describe a model
      parameters:
        - $ref: "#/components/parameters/version"
      responses:
        "200":
          description: The model as it was registered.
          headers:
            Slabd-Version: {$ref: "#/components/headers/Slabd-Version"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Model"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [models]
      operationId: deleteModel
      summary: Forget a model
      description: Its files in a data folder stay.
      responses:
        "204": {description: The model is no longer served.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/models/{model}/tensors:
    parameters:
      - *model
    get:
      tags: [models]
      operationId: listTensors
      summary: List a model's tensors
      parameters:
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/version"
      responses:
        "200":
          description: A page of tensors, in byte order of their names.
          headers:
            Slabd-Version: {$ref: "#/components/headers/Slabd-Version"}
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Page"
                  - properties:
                      items: {items: {$ref: "#/components/schemas/Tensor"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/models/{model}/tensors/{tensor}:
    parameters:
      - *model
      - {name: tensor, in: path, required: true, schema: {type: string}}
    get:
      tags: [models]
      operationId: getTensor
      summary: Read a tensor, or a slice of it
      description: |
        The reply is 409 if the tensor's file was changed, replaced or removed since it was
        registered. If that happens while the reply is being sent, the connection is cut.
      parameters:
        - name: slice
          in: query
          description: |
            NumPy's basic indexing: an integer, `start:stop:step`, `...` or `None` for each axis. An
            integer drops its axis, and is 400 when out of range. The bounds of a slice clamp. A
            selection of `F4` must have an even number of elements. `F6_E2M3` and `F6_E3M2` are only
            served whole.
          schema: {type: string, examples: ["10:20,::2"]}
        - name: format
          in: query
          description: "`raw` is little-endian, in C order. Without this, `Accept` chooses."
          schema: {enum: [raw, safetensors], default: raw}
        - $ref: "#/components/parameters/version"
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/If-Range"
        - $ref: "#/components/parameters/If-None-Match"
      responses:
        "200":
          description: The selected elements.
          headers:
            Tensor-Dtype: &tensor-dtype
              schema: {$ref: "#/components/schemas/Dtype"}
            Tensor-Shape: &tensor-shape
              description: The selection's dimensions, or `scalar` for rank 0.
              schema: {type: string, examples: ["10,384"]}
            Slabd-Version: {$ref: "#/components/headers/Slabd-Version"}
            ETag: {$ref: "#/components/headers/ETag"}
          content: &tensor-content
            application/octet-stream: {}
            application/x-safetensors: {}
        "206":
          description: The bytes of that reply that `Range` asks for.
          headers:
            Tensor-Dtype: *tensor-dtype
            Tensor-Shape: *tensor-shape
            Slabd-Version: {$ref: "#/components/headers/Slabd-Version"}
            ETag: {$ref: "#/components/headers/ETag"}
            Content-Range: {$ref: "#/components/headers/Content-Range"}
          content: *tensor-content
        "304": {$ref: "#/components/responses/NotModified"}
        "416": {$ref: "#/components/responses/RangeNotSatisfiable"}
        default: {$ref: "#/components/responses/Problem"}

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
    Dtype:
      enum: [BOOL, U8, I8, U16, I16, U32, I32, U64, I64, F16, BF16, F32, F64, C64, F8_E4M3, F8_E5M2,
             F8_E4M3FNUZ, F8_E5M2FNUZ, F8_E8M0, F4, F6_E2M3, F6_E3M2]
    ModelSummary:
      type: object
      required: [name, version, tensors, bytes, url]
      properties:
        name: {type: string}
        version: {type: string}
        tensors: {type: integer, description: How many it has.}
        bytes: {type: integer, description: The sum of its tensors' sizes.}
        url: {type: string}
    Model:
      allOf:
        - $ref: "#/components/schemas/ModelSummary"
        - required: [files, parameters, metadata]
          properties:
            files:
              description: The files that hold its tensors.
              type: array
              items:
                type: object
                required: [path, bytes]
                properties:
                  path: {type: string, description: Relative to the data folder.}
                  bytes: {type: integer}
            parameters:
              description: The number of elements of each dtype.
              type: object
              additionalProperties: {type: integer}
            metadata:
              description: That of the shards and then of the index. A key's last value wins.
              type: object
    Tensor:
      type: object
      required: [name, dtype, shape, numel, bytes, file, start, end, url]
      properties:
        name: {type: string}
        dtype: {$ref: "#/components/schemas/Dtype"}
        shape: {type: array, items: {type: integer}}
        numel: {type: integer}
        bytes: {type: integer}
        file: {type: integer, description: An index into the model's `files`.}
        start: {type: integer, description: The offset of its first byte in that file.}
        end: {type: integer, description: The offset after its last byte.}
        url: {type: string}

    # Frames

    # Ingest
