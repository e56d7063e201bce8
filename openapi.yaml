openapi: 3.1.0
info:
  title: slabd
  version: 0.2.0
  summary: Pieces of model weights and simulation frames over HTTP.
  license: {name: MIT, identifier: MIT}
  description: |
    - Every GET has a HEAD. An unknown or repeated query parameter is 400, but `match`, `where` and
      `expand` may repeat.
    - Errors are `application/problem+json`, and their `detail` names the cause and the way out.
    - The name of a model, a trajectory or a dataset may hold `/`, plain or as `%2F`. Past its first
      segment it stops at a plain route word: `tensors`, `batch`, `stats` or `diff` for a model, `frames`
      or `file` for a trajectory, `frames` for a dataset. A tensor's name is one segment. Each
      item's `url` is escaped to suit.
    - JSON has no NaN or infinities, so they are the strings `"NaN"`, `"Infinity"` and `"-Infinity"`.
    - Most examples are for the data that `slabd demo` writes.
    - A URL may be 56 KiB long, the headers 32 KiB, and a JSON body 16 MiB.
    - JSON and text follow `Accept-Encoding: zstd` or `gzip`, unless they are a tensor or a range.
servers:
  - url: /
security:
  - {}
  - token: []
tags:
  - {name: service, description: The server itself}
  - {name: models, description: Models and their tensors}
  - {name: hub, description: The download routes of the Hugging Face Hub}
  - {name: frames, description: Trajectories and their frames}
  - {name: datasets, description: "Named, frozen lists of frames"}
  - {name: caches, description: "Samples that are costly to compute again"}
  - {name: ingest, description: "Adding files, and the jobs that do it"}

paths:
  /:
    get:
      tags: [service]
      operationId: getIndex
      summary: List the routes, or open the explorer
      description: The reply is the explorer's page when `Accept` prefers HTML.
      responses:
        "200":
          description: Links to follow, and every route with its query parameters.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Index"}
            text/html: {}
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
  /openapi.json:
    get:
      tags: [service]
      operationId: getOpenapiJson
      summary: Get this document as JSON
      responses:
        "200":
          description: The OpenAPI description.
          content:
            application/json: {}
        default: {$ref: "#/components/responses/Problem"}
  /ui/{path}:
    get:
      tags: [service]
      operationId: getExplorerFile
      security: []
      summary: Get one of the explorer's files
      description: They need no token. Their names may change in any release.
      parameters:
        - {name: path, in: path, required: true, schema: {type: string, examples: [main.js]}}
        - $ref: "#/components/parameters/If-None-Match"
      responses:
        "200":
          description: The file.
          headers:
            ETag: {$ref: "#/components/headers/ETag"}
          content: {text/html: {}, text/css: {}, text/javascript: {}, image/svg+xml: {}}
        "304": {$ref: "#/components/responses/NotModified"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
  /healthz:
    get:
      tags: [service]
      operationId: getHealth
      security: []
      summary: Check that the process serves
      responses:
        "200": {$ref: "#/components/responses/Probe"}
        default: {$ref: "#/components/responses/Problem"}
  /readyz:
    get:
      tags: [service]
      operationId: getReadiness
      security: []
      summary: Check that the start-up scan has ended
      description: >-
        Bad files do not keep the server from being ready. If the scan failed as a whole and the
        store is empty, it is 503 with the cause until a scan succeeds.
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
          description: Requests by route, and the pool, the jobs, the caches and the store.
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
      - &model {name: model, in: path, required: true, schema: {type: string, examples: [tiny-bert]}}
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
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      tags: [models]
      operationId: putModel
      summary: Register raw regions of files as a model
      description: |
        It replaces an earlier model of regions. A name that holds an ingested model is 409. A region
        that passes the end of its file is 400; a path outside the data folders, a dot file or an
        excluded path is 403.
      parameters:
        - {name: model, in: path, required: true, schema: {type: string, examples: [corpus]}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tensors]
              additionalProperties: false
              properties:
                tensors:
                  type: array
                  minItems: 1
                  items:
                    type: object
                    required: [name, path, dtype, shape]
                    additionalProperties: false
                    properties:
                      name: {type: string}
                      path: {type: string, description: "Absolute, or relative to a data folder."}
                      offset: {type: integer, minimum: 0, default: 0}
                      dtype: {$ref: "#/components/schemas/Dtype"}
                      shape: {type: array, maxItems: 64, items: {type: integer, minimum: 0}}
            example:
              tensors: [{name: tokens, path: train.bin, offset: 1024, dtype: U16, shape: [100, 64]}]
      responses:
        "201":
          description: The model. Its data is read as little-endian, in C order.
          headers:
            Location: {schema: {type: string}}
            Slabd-Version: {$ref: "#/components/headers/Slabd-Version"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Model"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [models]
      operationId: deleteModel
      summary: Forget a model
      description: Its files in a data folder stay.
      parameters:
        - $ref: "#/components/parameters/If-Match"
      responses:
        "204": {description: The model is no longer served.}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/models/{model}/tensors:
    parameters:
      - *model
    get:
      tags: [models]
      operationId: listTensors
      summary: List a model's tensors
      parameters:
        - name: under
          in: query
          description: |
            Lists one level of the names that start with this text, which may be empty. Tensors whose
            names go on alike up to a `.` or a `/` come as one group.
          schema: {type: string, examples: [encoder.layer.]}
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
                      items:
                        items:
                          oneOf:
                            - $ref: "#/components/schemas/Tensor"
                            - $ref: "#/components/schemas/TensorGroup"
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/models/{model}/tensors/{tensor}:
    parameters:
      - *model
      - &tensor
        name: tensor
        in: path
        required: true
        schema: {type: string, examples: [embeddings.word_embeddings.weight]}
    get:
      tags: [models]
      operationId: getTensor
      summary: Read a tensor, or a selection of it
      description: |
        `scale` applies first, then `rows` or `part`, then `slice`, then `dtype`.
        The reply is 409 if the tensor's file was changed, replaced or removed since it was
        registered. A reply that has begun is cut only if the file is written to in place.
      parameters:
        - &tensor-rows
          name: rows
          in: query
          description: "`take(rows, axis)`. Rows may repeat and be negative. Excludes `part`."
          schema: {type: string, examples: ["7,2,2,-1"]}
        - &tensor-part
          name: part
          in: query
          description: "`I/N` is `split(tensor, N, axis)[I]`. An uneven split is 400."
          schema: {type: string, examples: [1/4]}
        - &tensor-uneven
          name: uneven
          in: query
          description: Split as `array_split` does.
          schema: {type: boolean, default: false}
        - &tensor-unit
          name: unit
          in: query
          description: "`part` cuts only at multiples of this, such as the size of a head."
          schema: {type: integer, minimum: 1, examples: [2]}
        - &tensor-sections
          name: sections
          in: query
          description: The sizes that the axis is made of. The reply joins the `part` of each.
          schema: {type: string, examples: ["4096,1024,1024"]}
        - &tensor-axis
          name: axis
          in: query
          description: The axis of `rows` or `part`. It may be negative.
          schema: {type: integer, default: 0}
        - &tensor-slice
          name: slice
          in: query
          description: |
            NumPy's basic indexing: an integer, `start:stop:step`, `...` or `None` for each axis. An
            integer drops its axis, and is 400 when out of range. The bounds of a slice clamp. A
            selection of `F4` must have an even number of elements, unless it is cast or is JSON.
            `F6_E2M3` and `F6_E3M2` are only served whole.
          schema: {type: string, examples: ["10:20,::2"]}
        - &tensor-cast
          name: dtype
          in: query
          description: |
            Casts to `F64`, `F32`, `F16` or `BF16`, rounding once, to nearest even. Names such as
            `float32` are accepted. It dequantises the types of GGUF, which without it come only as
            `raw` blocks of whole rows. Beside a pattern it casts no integers but applied weights.
          schema: {type: string, examples: [F32]}
        - &tensor-scale
          name: scale
          in: query
          description: |
            For an F8, F4 or integer weight that has a scale beside it. `apply` multiplies by the scale
            in F32, and is 400 for a layout that slabd cannot apply. Beside a pattern it leaves the scales
            out of the batch. `none` asks for the bare values. With neither, a cast is 400.
          schema: {enum: [apply, none]}
        - name: format
          in: query
          description: |
            `raw` is little-endian, in C order. `npy` is 400 for a dtype that NumPy lacks, and `json`
            is 413 past 2^20 elements. Without this, `Accept` chooses.
          schema: {enum: [raw, npy, safetensors, json], default: raw}
        - $ref: "#/components/parameters/version"
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/If-Range"
        - $ref: "#/components/parameters/If-None-Match"
      responses:
        "200":
          description: The selected elements.
          headers:
            Tensor-Dtype: &tensor-dtype
              schema: {$ref: "#/components/schemas/StoredDtype"}
            Tensor-Shape: &tensor-shape
              description: The selection's dimensions, or `scalar` for rank 0.
              schema: {type: string, examples: ["10,384"]}
            Slabd-Version: {$ref: "#/components/headers/Slabd-Version"}
            ETag: {$ref: "#/components/headers/ETag"}
          content:
            application/octet-stream: {}
            application/x-npy: {}
            application/json:
              schema: {$ref: "#/components/schemas/TensorJson"}
            application/x-safetensors: {}
        "206":
          description: The bytes of that reply that `Range` asks for.
          headers:
            Tensor-Dtype: *tensor-dtype
            Tensor-Shape: *tensor-shape
            Slabd-Version: {$ref: "#/components/headers/Slabd-Version"}
            ETag: {$ref: "#/components/headers/ETag"}
            Content-Range: {$ref: "#/components/headers/Content-Range"}
          content: {"*/*": {}}
        "304": {$ref: "#/components/responses/NotModified"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "416": {$ref: "#/components/responses/RangeNotSatisfiable"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/models/{model}/tensors/{tensor}/stats:
    parameters:
      - *model
      - *tensor
    get:
      tags: [models]
      operationId: getTensorStats
      summary: Get the statistics and the histogram of a selection
      parameters:
        - *tensor-rows
        - *tensor-part
        - *tensor-uneven
        - *tensor-unit
        - *tensor-sections
        - *tensor-axis
        - *tensor-slice
        - *tensor-cast
        - *tensor-scale
        - $ref: "#/components/parameters/version"
      responses:
        "200":
          description: The figures. `C64`, F6 and a type that cannot be dequantised have none, and are 400.
          headers:
            Slabd-Version: {$ref: "#/components/headers/Slabd-Version"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SelectionStats"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/models/{model}/stats:
    parameters:
      - *model
    get:
      tags: [models]
      operationId: listTensorStats
      summary: List the statistics of each tensor
      parameters:
        - *tensor-scale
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
                      items: {items: {$ref: "#/components/schemas/TensorStats"}}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/models/{model}/diff:
    parameters:
      - *model
    get:
      tags: [models]
      operationId: listDifferences
      summary: Compare the values of two models
      parameters:
        - {name: with, in: query, required: true, description: The other model., schema: {type: string, examples: [tiny-bert]}}
        - *tensor-scale
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/version"
      responses:
        "200":
          description: A page of the tensors of either model, in byte order of their names.
          headers:
            Slabd-Version: {$ref: "#/components/headers/Slabd-Version"}
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Page"
                  - properties:
                      items: {items: {$ref: "#/components/schemas/Difference"}}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/models/{model}/batch:
    parameters:
      - *model
      - {name: format, in: query, schema: {enum: [safetensors], default: safetensors}}
      - $ref: "#/components/parameters/version"
      - $ref: "#/components/parameters/Range"
      - $ref: "#/components/parameters/If-Range"
      - $ref: "#/components/parameters/If-None-Match"
    get:
      tags: [models]
      operationId: getBatch
      summary: Read the matching tensors as one safetensors file
      description: Without `match` it holds them all. A pattern that matches nothing is 404.
      parameters:
        - $ref: "#/components/parameters/match"
        - *tensor-cast
        - *tensor-scale
      responses: &batch-responses
        "200":
          description: The file, with the wider dtypes first and the model's string metadata.
          headers:
            Slabd-Version: {$ref: "#/components/headers/Slabd-Version"}
            ETag: {$ref: "#/components/headers/ETag"}
          content:
            application/x-safetensors: {}
        "206":
          description: The bytes of that file that `Range` asks for.
          headers:
            Slabd-Version: {$ref: "#/components/headers/Slabd-Version"}
            ETag: {$ref: "#/components/headers/ETag"}
            Content-Range: {$ref: "#/components/headers/Content-Range"}
          content:
            application/x-safetensors: {}
        "304": {$ref: "#/components/responses/NotModified"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "416": {$ref: "#/components/responses/RangeNotSatisfiable"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      tags: [models]
      operationId: postBatch
      summary: Read many selections as one safetensors file
      description: A name produced twice is 400, and an entry that finds nothing is 404 unless `optional`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tensors]
              additionalProperties: false
              properties:
                tensors: {type: array, minItems: 1, items: {$ref: "#/components/schemas/BatchEntry"}}
            example:
              tensors:
                - {name: embeddings.word_embeddings.weight, rows: [7, 2], as: rows}
                - {match: "*.bias", dtype: F16}
      responses: *batch-responses

  # Hub
  /hub/{repo}/resolve/{revision}/{path}:
    get:
      tags: [hub]
      operationId: getHubFile
      summary: Download a file of a repository
      parameters:
        - &repo
          name: repo
          in: path
          required: true
          description: The id of a repository in a Hub cache, or a folder that holds a registered model, named as a model in it would be.
          schema: {type: string, examples: [tiny-bert]}
        - &revision
          name: revision
          in: path
          required: true
          description: "`main` or the current commit. In a Hub cache, also the commit or a ref of any snapshot."
          schema: {type: string, examples: [main]}
        - {name: path, in: path, required: true, schema: {type: string, examples: [model.safetensors.index.json]}}
        - {name: download, in: query, description: Has no effect., schema: {type: string}}
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/If-Range"
        - $ref: "#/components/parameters/If-None-Match"
      responses:
        "200": &hub-file
          description: The file, or the part of it that `Range` asks for.
          headers:
            ETag: {$ref: "#/components/headers/ETag"}
            X-Repo-Commit: {schema: &git-id {type: string, pattern: "^[0-9a-f]{40}$"}}
          content:
            application/octet-stream: {}
        "206": *hub-file
        "304": {$ref: "#/components/responses/NotModified"}
        "307":
          description: A HEAD from `huggingface_hub` is sent to the same file at the current commit.
          headers:
            Location: {schema: {type: string}}
        "404": &hub-missing
          description: The header says what is missing.
          headers:
            X-Error-Code: {schema: {enum: [RepoNotFound, RevisionNotFound, EntryNotFound]}}
            X-Error-Message: &hub-message {description: The problem's detail., schema: {type: string}}
            X-Repo-Commit: {description: Sent only if the commit is known to have no such entry., schema: *git-id}
          content:
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}
        "409": &hub-changing
          description: The weights are being written. The code keeps a client from using the ones that it has cached.
          headers:
            X-Error-Code: {schema: {enum: [RevisionNotFound]}}
            X-Error-Message: *hub-message
          content:
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}
        "416": {$ref: "#/components/responses/RangeNotSatisfiable"}
        default: {$ref: "#/components/responses/Problem"}
  /hub/api/models/{repo}:
    parameters: [*repo]
    get:
      tags: [hub]
      operationId: getHubModel
      summary: Describe a repository
      parameters: &hub-details
        - &expand {name: expand, in: query, description: Has no effect., schema: {type: string}}
        - &blobs {name: blobs, in: query, description: Has no effect., schema: {type: string}}
        - &security-status {name: securityStatus, in: query, description: Has no effect., schema: {type: string}}
      responses: &hub-model
        "200":
          description: Its commit and its files.
          content:
            application/json:
              schema:
                type: object
                required: [id, sha, private, downloads, likes, tags, siblings]
                properties:
                  id: {type: string}
                  sha: *git-id
                  private: {const: false}
                  downloads: {const: 0}
                  likes: {const: 0}
                  tags: {type: array, items: {type: string}, description: From the model card.}
                  pipeline_tag: {type: string, description: From the model card.}
                  library_name: {type: string, description: From the model card.}
                  siblings:
                    type: array
                    items:
                      type: object
                      properties:
                        rfilename: {type: string}
                        size: {type: integer}
                        blobId: *git-id
                        lfs:
                          type: object
                          properties: {sha256: {type: string}, size: {type: integer}, pointerSize: {type: integer}}
        "404": *hub-missing
        "409": *hub-changing
        default: {$ref: "#/components/responses/Problem"}
  /hub/api/models/{repo}/revision/{revision}:
    parameters: [*repo, *revision]
    get:
      tags: [hub]
      operationId: getHubModelRevision
      summary: Describe a repository at a revision
      parameters: *hub-details
      responses: *hub-model
  /hub/api/models/{repo}/tree/{revision}:
    parameters: [*repo, *revision]
    get:
      tags: [hub]
      operationId: getHubTree
      summary: List a repository
      parameters: &hub-listing
        - {name: recursive, in: query, schema: {type: boolean, default: false}}
        - *expand
      responses: &hub-tree
        "200":
          description: The files and folders.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [type, path, size, oid]
                  properties:
                    type: {enum: [file, directory]}
                    path: {type: string}
                    size: {type: integer}
                    oid: *git-id
                    lfs:
                      type: object
                      properties: {oid: {type: string}, size: {type: integer}, pointerSize: {type: integer}}
                    xetHash: {type: string, description: 64 asterisks on one file of a tree that may be partial.}
        "404": *hub-missing
        "409": *hub-changing
        default: {$ref: "#/components/responses/Problem"}
  /hub/api/models/{repo}/tree/{revision}/{path}:
    parameters:
      - *repo
      - *revision
      - {name: path, in: path, required: true, schema: {type: string, examples: [tokenizer]}}
    get:
      tags: [hub]
      operationId: getHubFolder
      summary: List a folder of a repository
      parameters: *hub-listing
      responses: *hub-tree
  /hub/api/models/{repo}/refs:
    parameters: [*repo]
    get:
      tags: [hub]
      operationId: getHubRefs
      summary: List the revisions that have a name
      parameters:
        - {name: include_prs, in: query, schema: {type: boolean, default: false}}
        - *expand
        - *blobs
        - *security-status
      responses:
        "200":
          description: A cache does not tell tags from branches, so it lists both as branches.
          content:
            application/json:
              schema:
                type: object
                required: [branches, tags, converts]
                properties:
                  branches: &hub-refs
                    type: array
                    items:
                      type: object
                      properties: {name: {type: string}, ref: {type: string}, targetCommit: *git-id}
                  tags: *hub-refs
                  converts: *hub-refs
                  pullRequests: *hub-refs
        "404": *hub-missing
        "409": *hub-changing
        default: {$ref: "#/components/responses/Problem"}
  /hub/api/models/{repo}/auth-check:
    parameters: [*repo]
    get:
      tags: [hub]
      operationId: checkHubAccess
      summary: Check that a repository exists and may be read
      parameters: *hub-details
      responses:
        "200":
          description: It may.
          content:
            application/json:
              schema: {type: object}
        "404": *hub-missing
        "409": *hub-changing
        default: {$ref: "#/components/responses/Problem"}
  /hub/api/models/{repo}/paths-info/{revision}:
    parameters: [*repo, *revision]
    post:
      tags: [hub]
      operationId: getHubPaths
      summary: Describe some files and folders of a repository
      description: A path that names nothing is left out. A reader's token is enough.
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              additionalProperties: false
              properties:
                paths: {type: array, maxItems: 1000, items: {type: string}}
                expand: {type: string, description: Has no effect.}
            example: {paths: [config.json]}
      responses: *hub-tree

  # Frames
  /v1/trajectories:
    get:
      tags: [frames]
      operationId: listTrajectories
      summary: List the trajectories, in byte order of their names
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/match"
      responses:
        "200":
          description: A page of trajectories.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Page"
                  - properties:
                      items: {type: array, items: {$ref: "#/components/schemas/Trajectory"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/trajectories/{trajectory}:
    get:
      tags: [frames]
      operationId: getTrajectory
      summary: Describe a trajectory
      parameters:
        - &trajectory {name: trajectory, in: path, required: true, schema: {type: string, examples: [runs/neb]}}
        - $ref: "#/components/parameters/version"
      responses:
        "200":
          description: The trajectory.
          headers:
            Slabd-Version: {$ref: "#/components/headers/Slabd-Version"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TrajectoryDetails"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [frames]
      operationId: deleteTrajectory
      summary: Delete a trajectory
      description: Its file in a data folder stays.
      parameters:
        - *trajectory
        - $ref: "#/components/parameters/version"
        - $ref: "#/components/parameters/If-Match"
      responses:
        "204":
          description: It is gone.
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/trajectories/{trajectory}/file:
    get:
      tags: [frames]
      operationId: getTrajectoryFile
      summary: Get the original text, uncompressed
      description: For an imported file it is the extended XYZ that slabd made.
      parameters:
        - *trajectory
        - $ref: "#/components/parameters/version"
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/If-Range"
        - $ref: "#/components/parameters/If-None-Match"
      responses:
        "200":
          description: The text, byte for byte. One in UTF-16, or with CR line ends, takes no `Range`.
          headers:
            Slabd-Version: {$ref: "#/components/headers/Slabd-Version"}
            ETag: {$ref: "#/components/headers/ETag"}
          content:
            chemical/x-con: {}
            chemical/x-xyz: {}
        "206": &partOfText
          description: The range of the text that was asked for.
          headers:
            Content-Range: {$ref: "#/components/headers/Content-Range"}
          content:
            chemical/x-con: {}
            chemical/x-xyz: {}
        "304": {$ref: "#/components/responses/NotModified"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "416": {$ref: "#/components/responses/RangeNotSatisfiable"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/frames:
    parameters:
      - &where
        name: where
        in: query
        description: |
          Terms such as `Cu>2,H,energy<-10`, with `= != < <= > >=`. A comma is AND, a bar is OR and
          binds less tightly, a bare key means "has", `!key` means "lacks", and `key~glob` matches a
          text. Repeated parameters must all hold. A key is an element, `natoms`, `nelements`,
          `formula`, `energy`, `energy_per_atom`, `fmax`, `volume`, `mass`, `pbc`, `frame`,
          `trajectory`, `hash`, `forces`, `velocities`, `stress` or a metadata key.
          More than 1,024 terms in all are 413.
        schema: {type: array, items: {type: string}, examples: [["natoms>2,energy<0"]]}
      - &only
        name: only
        in: query
        description: Keeps the frames that have no other elements.
        schema: {type: string, examples: ["C,H,O"]}
      - &unique
        name: unique
        in: query
        description: Keeps one match for each hash, or for each structure.
        schema: {enum: ["true", structure, "false"]}
      - &uniqueBy
        name: unique_by
        in: query
        description: With `unique=structure`, frames that differ in these keys, such as `charge,spin`, are distinct.
        schema: {type: string}
      - &keep
        name: keep
        in: query
        description: With `unique`, which match is kept, by order of ingest.
        schema: {enum: [earliest, latest], default: earliest}
      - &split
        name: split
        in: query
        description: Keeps the frames whose structure hashes into this share of 0 to 1.
        schema: {type: string, examples: ["0:0.9"]}
      - &splitBy
        name: split_by
        in: query
        description: A key, such as `trajectory`, to hash in place of the structure.
        schema: {type: string, default: structure}
      - &framePart
        name: part
        in: query
        description: "`1/4` is every fourth match in order of ingest, from the second on."
        schema: {type: string, pattern: "^[0-9]+/[0-9]+$", examples: [1/4]}
      - &sort
        name: sort
        in: query
        description: One key; a minus reverses it. Ties go by trajectory name, then frame.
        schema: {type: string, examples: [-energy]}
      - &shuffle
        name: shuffle
        in: query
        description: Orders by a hash of this seed, the trajectory and the frame. Excludes `sort`.
        schema: {type: integer}
      - &offset
        name: offset
        in: query
        description: Matches to pass over, counted from the cursor if there is one.
        schema: {type: integer, minimum: 0}
      - $ref: "#/components/parameters/limit"
      - $ref: "#/components/parameters/cursor"
      - &frameFormat
        name: format
        in: query
        description: Without it, `Accept` chooses. `xyz` means the same as `extxyz`.
        schema: {enum: [json, safetensors, con, extxyz, xyz]}
      - &fields
        name: fields
        in: query
        description: The arrays of a batch, or further selection keys for the items of a list.
        schema: {type: string, examples: ["positions,energy,charges"]}
      - &frameDtype
        name: dtype
        in: query
        description: F32 narrows `positions`, `forces`, `velocities`, `cell` and `stress`.
        schema: {type: string, default: F64, examples: [F32, float32]}
      - &normalize
        name: normalize
        in: query
        description: |
          With `format=extxyz`, writes the labels as `energy`, `forces` and `stress` in eV and
          angstrom, drops whatever could pass for them, and adds `source_trajectory` and `source_frame`.
        schema: {type: boolean, default: false}
      - &labelPrefix
        name: label_prefix
        in: query
        description: With `normalize`, goes before the names of the three labels, as in `REF_`.
        schema: {type: string, maxLength: 32, pattern: "^([A-Za-z_][A-Za-z0-9_]*)?$"}
    get:
      tags: [frames]
      operationId: listFrames
      summary: Select frames from the whole store
      responses: &manyFrames
        "200":
          description: |
            A list, or the frames themselves. A selection as `con` or `extxyz` is sent whole unless
            it has a `limit`.
          headers:
            Total-Count:
              description: The matches before paging, unless the reply is JSON.
              schema: {type: integer}
            Link:
              description: The next page, as `<URL>; rel="next"`, unless the reply is JSON.
              schema: {type: string}
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Page"
                  - properties:
                      items: {type: array, items: {$ref: "#/components/schemas/FrameItem"}}
            application/x-safetensors: {}
            chemical/x-con: {}
            chemical/x-xyz: {}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/frames/stats:
    get:
      tags: [frames]
      operationId: getFrameStats
      summary: Get the statistics of a selection from the whole store
      parameters:
        - *where
        - *only
        - *unique
        - *uniqueBy
        - *keep
        - *split
        - *splitBy
        - *framePart
        - *sort
        - *shuffle
        - &statsKeys
          name: keys
          in: query
          description: |
            At most 256 keys, as in `where`. Without it, `natoms`, `energy`, `energy_per_atom`,
            `fmax`, `volume` and each scalar metadata key that the selection has.
          schema: {type: string, examples: ["energy,formula"]}
        - &statsBy
          name: by
          in: query
          description: Adds `groups`, for each value of this key. More than 10,000 values are 413.
          schema: {type: string, examples: [trajectory]}
        - &statsLimit
          name: limit
          in: query
          description: Counts only the first matches, in the selection's order. Without it, every match.
          schema: {type: integer, minimum: 0}
        - &statsCursor
          name: cursor
          in: query
          description: |
            A cursor from a list of the same selection. The matches are then all those that the list
            began with. It is 409 if some have been replaced or deleted.
          schema: {type: string}
      responses: &frameStats
        "200":
          description: The statistics.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/FrameStats"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/trajectories/{trajectory}/frames:
    get:
      tags: [frames]
      operationId: listTrajectoryFrames
      summary: Select frames from one trajectory
      parameters:
        - *trajectory
        - &frameSlice
          name: slice
          in: query
          description: Python's `start:stop:step`, or one index. It applies first.
          schema: {type: string, examples: ["0:100:5"]}
        - *where
        - *only
        - *unique
        - *uniqueBy
        - *keep
        - *split
        - *splitBy
        - *framePart
        - *sort
        - *shuffle
        - *offset
        - *frameFormat
        - *fields
        - *frameDtype
        - *normalize
        - *labelPrefix
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/version"
      responses: *manyFrames
  /v1/trajectories/{trajectory}/frames/stats:
    get:
      tags: [frames]
      operationId: getTrajectoryFrameStats
      summary: Get the statistics of a selection from one trajectory
      parameters:
        - *trajectory
        - *frameSlice
        - *where
        - *only
        - *unique
        - *uniqueBy
        - *keep
        - *split
        - *splitBy
        - *framePart
        - *sort
        - *shuffle
        - *statsKeys
        - *statsBy
        - *statsLimit
        - *statsCursor
        - $ref: "#/components/parameters/version"
      responses: *frameStats
  /v1/frames/batch:
    post:
      tags: [frames]
      operationId: postFrameBatch
      summary: Get a list of frames, in its order and with its repeats
      description: "`version` is the digest of `dataset`. A trajectory's version goes in an item of `frames`."
      parameters:
        - *frameFormat
        - *fields
        - *frameDtype
        - *normalize
        - *labelPrefix
        - $ref: "#/components/parameters/version"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [frames]
              additionalProperties: false
              properties:
                dataset: {type: string, description: The dataset that `frames` are indexes into.}
                version: {type: string, description: The reply is 409 unless the dataset has this digest.}
                normalize: {type: boolean}
                label_prefix: {type: string}
                frames: &frameList
                  type: array
                  maxItems: 100000
                  items:
                    oneOf:
                      - {type: integer, description: "An index into `dataset`, from the end if negative."}
                      - {type: string, description: A frame's hash.}
                      - type: object
                        required: [trajectory, frame]
                        additionalProperties: false
                        properties:
                          trajectory: {type: string}
                          frame: {type: integer}
                          version:
                            type: string
                            description: >-
                              409 unless the trajectory has this version, or has grown from it and
                              had the frame then.
                      - type: array
                        description: The same in short, as `[trajectory, frame]` or `[trajectory, frame, version]`.
                        minItems: 2
                        maxItems: 3
                        items: {type: [string, integer]}
                format: {enum: [safetensors, json, con, extxyz, xyz], default: safetensors}
                fields: {type: [string, array], items: {type: string}}
                dtype: {type: string}
            example:
              frames: [{trajectory: runs/neb, frame: 4}, {trajectory: runs/neb, frame: -1}]
              fields: [positions, energy]
      responses: *manyFrames
  /v1/trajectories/{trajectory}/frames/{frame}:
    get:
      tags: [frames]
      operationId: getFrame
      summary: Get one frame by its place
      parameters:
        - *trajectory
        - &frameIndex
          name: frame
          in: path
          required: true
          description: From 0, or from the end if negative. An index out of range is 404.
          schema: {type: integer, examples: [-1]}
        - *frameFormat
        - *fields
        - *frameDtype
        - *normalize
        - *labelPrefix
        - $ref: "#/components/parameters/version"
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/If-Range"
        - $ref: "#/components/parameters/If-None-Match"
      responses: &oneFrame
        "200":
          description: |
            The frame as JSON, as a batch of one, or as text: byte for byte in its own format. Text
            has its hash as its `ETag`, and takes `Range`.
          headers:
            Slabd-Version: {$ref: "#/components/headers/Slabd-Version"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Frame"}
            application/x-safetensors: {}
            chemical/x-con: {}
            chemical/x-xyz: {}
        "206": *partOfText
        "304": {$ref: "#/components/responses/NotModified"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "416": {$ref: "#/components/responses/RangeNotSatisfiable"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/frames/{hash}:
    get:
      tags: [frames]
      operationId: getFrameByHash
      summary: Get the earliest ingested frame with this content
      parameters:
        - name: hash
          in: path
          required: true
          description: What `xxhsum -H2` prints for the frame's text.
          schema: {type: string, pattern: "^[0-9a-fA-F]{32}$", examples: [d8157c840793d73c5636d7595b772afc]}
        - *frameFormat
        - *fields
        - *frameDtype
        - *normalize
        - *labelPrefix
        - $ref: "#/components/parameters/version"
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/If-Range"
        - $ref: "#/components/parameters/If-None-Match"
      responses: *oneFrame

  # Datasets
  /v1/datasets:
    get:
      tags: [datasets]
      operationId: listDatasets
      summary: List the datasets, in byte order of their names
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/match"
      responses:
        "200":
          description: A page of datasets.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Page"
                  - properties:
                      items: {type: array, items: {$ref: "#/components/schemas/Dataset"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/datasets/{dataset}:
    parameters:
      - &dataset {name: dataset, in: path, required: true, schema: {type: string, examples: [paper-v1]}}
    put:
      tags: [datasets]
      operationId: putDataset
      summary: Freeze a selection, or a list of frames
      description: |
        The body has either the parameters of a selection or `frames`. The reply is 200 if the name
        has the same digest already, and 409 if it has another. No frames is 400, and more than
        200,000,000 is 413.
      parameters:
        - $ref: "#/components/parameters/If-Match"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                dataset: {type: string, description: Another dataset to take the frames from.}
                where: &textOrTexts {type: [string, array], items: {type: string}}
                only: *textOrTexts
                unique: {enum: [true, false, "true", "false", structure]}
                unique_by: *textOrTexts
                keep: {enum: [earliest, latest]}
                split: {type: string}
                split_by: {type: string}
                sort: {type: string}
                shuffle: {type: integer}
                limit: {type: integer, minimum: 1, description: "Without it, every match."}
                frames: *frameList
                description: {type: string, description: At most 16 KiB.}
            example: {where: forces, unique: structure, description: All labelled frames}
      responses:
        "200": &datasetReply
          description: The dataset.
          headers:
            Slabd-Version: {$ref: "#/components/headers/Slabd-Version"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Dataset"}
        "201": *datasetReply
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      tags: [datasets]
      operationId: getDataset
      summary: Describe a dataset
      parameters:
        - $ref: "#/components/parameters/version"
      responses:
        "200": *datasetReply
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [datasets]
      operationId: deleteDataset
      summary: Delete a dataset
      description: Frames that only it held are freed.
      parameters:
        - $ref: "#/components/parameters/version"
        - $ref: "#/components/parameters/If-Match"
      responses:
        "204": {description: It is gone.}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/datasets/{dataset}/frames:
    get:
      tags: [datasets]
      operationId: listDatasetFrames
      summary: Select frames from a dataset
      description: |
        `slice`, `part`, `shuffle`, ties and the default order go by the indexes in the dataset. An
        item's `url` is below the dataset, and its `trajectory` and `frame` name its origin.
      parameters:
        - *dataset
        - *frameSlice
        - *where
        - *only
        - *unique
        - *uniqueBy
        - *keep
        - *split
        - *splitBy
        - *framePart
        - *sort
        - *shuffle
        - *offset
        - *frameFormat
        - *fields
        - *frameDtype
        - *normalize
        - *labelPrefix
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/version"
      responses: *manyFrames
  /v1/datasets/{dataset}/frames/stats:
    get:
      tags: [datasets]
      operationId: getDatasetFrameStats
      summary: Get the statistics of a selection from a dataset
      parameters:
        - *dataset
        - *frameSlice
        - *where
        - *only
        - *unique
        - *uniqueBy
        - *keep
        - *split
        - *splitBy
        - *framePart
        - *sort
        - *shuffle
        - *statsKeys
        - *statsBy
        - *statsLimit
        - *statsCursor
        - $ref: "#/components/parameters/version"
      responses: *frameStats
  /v1/datasets/{dataset}/frames/{frame}:
    get:
      tags: [datasets]
      operationId: getDatasetFrame
      summary: Get one frame by its index in a dataset
      parameters:
        - *dataset
        - *frameIndex
        - *frameFormat
        - *fields
        - *frameDtype
        - *normalize
        - *labelPrefix
        - $ref: "#/components/parameters/version"
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/If-Range"
        - $ref: "#/components/parameters/If-None-Match"
      responses: *oneFrame

  # Sample caches
  /v1/caches:
    get:
      tags: [caches]
      operationId: listCaches
      summary: List the sample caches
      parameters:
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of caches, in byte order of their names.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Page"
                  - properties:
                      items: {items: {$ref: "#/components/schemas/Cache"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/caches/{cache}:
    parameters:
      - &cache
        name: cache
        in: path
        required: true
        description: One segment of at most 500 bytes, with `/` as `%2F`.
        schema: {type: string, examples: [features]}
    get:
      tags: [caches]
      operationId: getCache
      summary: Describe a cache
      responses:
        "200": &cache-reply
          description: The cache.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Cache"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      tags: [caches]
      operationId: putCache
      summary: Make a cache (201), or change its settings (200)
      description: Another `config` empties it. A `max_bytes` below its size drops samples evenly.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [config]
              additionalProperties: false
              properties:
                config: {type: string, description: "How the samples are made, in at most 64 KiB."}
                max_bytes: {type: integer, minimum: 0, default: 10737418240, description: 0 is no limit.}
                expected_samples: {type: integer, minimum: 0, default: 0, description: 0 is unknown.}
            example: {config: "cutoff=5.0", max_bytes: 1073741824}
      responses:
        "200": *cache-reply
        "201": *cache-reply
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [caches]
      operationId: deleteCache
      summary: Delete a cache
      responses:
        "204": {description: It is gone.}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/caches/{cache}/flush:
    parameters: [*cache]
    post:
      tags: [caches]
      operationId: flushCache
      summary: Wait until the stored samples are on disk
      responses:
        "204": {description: They are.}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/caches/{cache}/{key}:
    parameters:
      - *cache
      - {name: key, in: path, required: true, schema: {type: integer, format: uint64, minimum: 0, examples: [7]}}
      - name: config
        in: query
        description: The reply is 409 if this is not the cache's.
        schema: {type: string}
    get:
      tags: [caches]
      operationId: getSample
      summary: Get a sample
      responses:
        "200":
          description: The bytes that were stored. A miss is 404.
          content:
            application/octet-stream: {}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      tags: [caches]
      operationId: putSample
      summary: Offer a sample of up to 64 MiB
      requestBody:
        content:
          application/octet-stream: {}
      responses:
        "200":
          description: Whether it was stored. If not, the key holds what it held before.
          content:
            application/json:
              schema:
                type: object
                required: [stored]
                properties:
                  stored: {type: boolean}
                  reason: {enum: [not_admitted, full, io_error]}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  # Ingest
  /v1/ingest:
    parameters:
      - name: name
        in: query
        description: Makes the body an upload, to be served under this name. Its bytes tell its kind.
        schema: {type: string, minLength: 1, maxLength: 500}
      - name: wait
        in: query
        description: Answer when the job has ended.
        schema: {type: boolean, default: false}
      - {name: ranks, in: query, schema: {$ref: "#/components/schemas/IngestRequest/properties/ranks"}}
      - {name: if_exists, in: query, schema: {$ref: "#/components/schemas/IngestRequest/properties/if_exists"}}
      - name: version
        in: query
        description: With `if_exists=append`, the version that the trajectory must have; else 409.
        schema: {type: string, pattern: "^[0-9a-fA-F]{32}$"}
      - {name: prune, in: query, schema: {$ref: "#/components/schemas/IngestRequest/properties/prune"}}
      - {name: atomic, in: query, schema: {$ref: "#/components/schemas/IngestRequest/properties/atomic"}}
      - {name: allow_partial_tail, in: query, schema: {$ref: "#/components/schemas/IngestRequest/properties/allow_partial_tail"}}
      - {name: angle_order, in: query, schema: {$ref: "#/components/schemas/IngestRequest/properties/angle_order"}}
      - {name: energy_key, in: query, schema: {$ref: "#/components/schemas/IngestRequest/properties/energy_key"}}
      - {name: forces_key, in: query, schema: {$ref: "#/components/schemas/IngestRequest/properties/forces_key"}}
      - {name: stress_key, in: query, schema: {$ref: "#/components/schemas/IngestRequest/properties/stress_key"}}
      - {name: energy_unit, in: query, schema: {$ref: "#/components/schemas/IngestRequest/properties/energy_unit"}}
      - {name: length_unit, in: query, schema: {$ref: "#/components/schemas/IngestRequest/properties/length_unit"}}
      - {name: type_map, in: query, schema: {$ref: "#/components/schemas/IngestRequest/properties/type_map"}}
      - {name: lammps_units, in: query, schema: {$ref: "#/components/schemas/IngestRequest/properties/lammps_units"}}
      - {name: dialect, in: query, schema: {$ref: "#/components/schemas/IngestRequest/properties/dialect"}}
    post:
      tags: [ingest]
      operationId: ingest
      summary: Ingest paths in the data folders, or an uploaded file
      requestBody: &ingest-body
        required: true
        description: JSON, whatever its `Content-Type`; with `name`, the file itself.
        content:
          application/json:
            schema: {$ref: "#/components/schemas/IngestRequest"}
            example: {paths: [runs/], ranks: 2}
          application/octet-stream: {}
      responses: &ingest-responses
        "200":
          description: With `wait`, the job is done.
          content: &job
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "202":
          description: >-
            The job is on disk, and runs even if the server restarts. With `wait`, the server
            stopped before the job ended.
          headers:
            Location: {description: The job's URL., schema: {type: string}}
          content: *job
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "422":
          description: With `wait`, the job is partial, failed or cancelled.
          content: *job
        "503": {$ref: "#/components/responses/Busy"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      tags: [ingest]
      operationId: ingestByPut
      summary: The same as POST, for `curl -T`
      requestBody: *ingest-body
      responses: *ingest-responses
  /v1/jobs:
    get:
      tags: [ingest]
      operationId: listJobs
      summary: List the jobs, newest first and without their files
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of jobs.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties:
                  items: {items: {$ref: "#/components/schemas/Job"}}
                  skipped_by_scan:
                    type: object
                    description: >-
                      What this server's latest scan of its data folders passed over, counted as in
                      a job's `skipped`. A scan that finds nothing new makes no job.
                    additionalProperties: {type: integer}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{id}:
    parameters:
      - &job-id {name: id, in: path, required: true, schema: {type: string, examples: ["1"]}}
    get:
      tags: [ingest]
      operationId: getJob
      summary: Get a job
      responses:
        "200": {description: The job., content: *job}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [ingest]
      operationId: cancelJob
      summary: Cancel a job, so that no more of its files appear
      description: A job that has ended in another way is 409. A damaged record is cleared.
      responses:
        "200": {description: The cancelled job., content: *job}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{id}/files:
    parameters:
      - *job-id
    get:
      tags: [ingest]
      operationId: listJobFiles
      summary: List an ended job's files, failures and warnings first
      parameters:
        - {name: status, in: query, schema: {enum: [ingested, unchanged, failed]}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of files.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties:
                  items: {items: {$ref: "#/components/schemas/JobFile"}}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: |
        The server's `SLABD_READ_TOKEN` or `SLABD_WRITE_TOKEN`. GET, HEAD, the batch POSTs and
        `paths-info` are reads, which are open unless there is a read token. Without a write token,
        only a server on loopback with no token at all takes writes.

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
      description: |
        Keeps the names that fit any of these globs. `*` also crosses `.` and `/`. More than 16 are
        413 if their number times the list's length passes 2^24.
      schema: {type: array, items: {type: string}, examples: [["*.weight"]]}
    version:
      name: version
      in: query
      description: The reply is 409 unless this is the current version. A dataset's is its digest.
      schema: {type: string}
    Range:
      name: Range
      in: header
      description: One range of the reply's bytes. Several at once get the whole reply.
      schema: {type: string, examples: [bytes=0-1023]}
    If-Match:
      name: If-Match
      in: header
      description: The reply is 412, and nothing changes, unless this lists the `version` or `digest` in quotes.
      schema: {type: string}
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
      description: Changes whenever the content of the model or trajectory does. A dataset's is its digest.
      schema: {type: string}
    ETag:
      description: A strong tag for these bytes.
      schema: {type: string}
    Content-Range:
      description: The bytes sent, and the length of the whole reply.
      schema: {type: string, examples: [bytes 0-1023/4096]}

  responses:
    NotFound:
      description: Nothing has this name, index or path.
      content: &problem
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Conflict:
      description: A clash with what is stored, a `version` that has passed, or a file that changed.
      content: *problem
    Problem:
      description: |
        The errors that any operation may give.

        | Status | Cause |
        |---|---|
        | 400 | A malformed request, or a selection out of range |
        | 401 | No valid token, where one is needed |
        | 403 | A write that is not allowed, a foreign `Origin` or `Host`, or a path outside the data folders |
        | 405 | The path does not take this method |
        | 412 | `If-Match` lists no tag that is current |
        | 413, 414, 431 | The body, the reply, the URL or the headers pass a limit |
        | 500 | A damaged store, or a failed read |
        | 503 | Overload; it comes with `Retry-After` |
        | 507 | A full disk |
      headers:
        WWW-Authenticate:
          description: With a 401, and with a 403 for the read token.
          schema: {type: string}
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties:
              status: {enum: [400, 401, 403, 405, 412, 413, 414, 431, 500, 503, 507]}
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
      examples:
        - {status: 404, title: Not Found,
           detail: 'there is no model named "bert"; GET /v1/models lists them'}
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
    StoredDtype:
      oneOf:
        - $ref: "#/components/schemas/Dtype"
        - description: The types of GGUF that `dtype` dequantises.
          enum: [Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, IQ4_NL, IQ4_XS, MXFP4]
        - description: Those that are served only as their blocks.
          enum: [Q8_1, Q8_K, Q1_0, IQ1_S, IQ1_M, IQ2_XXS, IQ2_XS, IQ2_S, IQ3_XXS, IQ3_S, TQ1_0, TQ2_0, NVFP4]
    BatchEntry:
      description: The selection's keys are those of reading one tensor.
      type: object
      oneOf: [{required: [name]}, {required: [match]}]
      additionalProperties: false
      properties:
        name: {type: string}
        match: {type: string, description: A glob.}
        as:
          type: string
          description: The name in the file. Beside `match`, each `*` is what that star matched.
        rest: {type: boolean, description: "Beside `match`: only the tensors that no earlier entry took."}
        optional: {type: boolean, description: Finding nothing is no error.}
        unit: {type: [integer, string]}
        rows: {type: [string, integer, array], items: {type: integer}}
        part: {type: string}
        uneven: {type: [boolean, string]}
        sections: {type: [string, integer, array], items: {type: integer}}
        axis: {type: [integer, string]}
        slice: {type: [string, integer]}
        dtype: {type: string}
        scale: {enum: [apply, none]}
    TensorJson:
      type: object
      required: [dtype, shape, data]
      properties:
        dtype: {$ref: "#/components/schemas/Dtype"}
        shape: {type: array, items: {type: integer}}
        data:
          description: Nested lists, or one element for rank 0. One of `C64` is `[real, imaginary]`.
      examples:
        - {dtype: F32, shape: [2, 2], data: [[0.5, -1], [NaN, 2]]}
    Figure:
      oneOf: [{type: [number, "null"]}, {enum: [NaN, Infinity]}]
    Stats:
      description: |
        All but `nan` and `inf` cover the finite values. With none, `min`, `max`, `mean` and `std` are
        null. In a list, every figure of a tensor that has no statistics is null.
      type: object
      required: [count, nan, inf, zeros, min, max, mean, std, l2]
      properties:
        count: {type: [integer, "null"]}
        nan: {type: [integer, "null"]}
        inf: {type: [integer, "null"]}
        zeros: {type: [integer, "null"]}
        min: {type: [number, "null"]}
        max: {type: [number, "null"]}
        mean: {type: [number, "null"]}
        std: {type: [number, "null"], description: The population's.}
        l2: {$ref: "#/components/schemas/Figure"}
        unscaled: &unscaled {const: true, description: The tensor has a scale that was not applied.}
      examples:
        - {count: 4, nan: 1, inf: 0, zeros: 0, min: -1, max: 2, mean: 0.5, std: 1.2247, l2: 2.2913}
    SelectionStats:
      allOf:
        - $ref: "#/components/schemas/Stats"
        - required: [histogram]
          properties:
            histogram:
              description: As `numpy.histogram` gives it for 32 bins.
              type: object
              required: [edges, counts]
              properties:
                edges: {type: array, items: {type: number}}
                counts: {type: array, items: {type: integer}}
    TensorStats:
      allOf:
        - $ref: "#/components/schemas/Stats"
        - required: [name, url]
          properties:
            name: {type: string}
            url: {type: string}
    Difference:
      description: |
        `rel_l2` is ‖here − there‖ / ‖here‖. Both figures are null unless the shapes agree, and for a
        changed tensor of F6 or of a type that cannot be dequantised.
      type: object
      required: [name, status, max_abs, rel_l2, url]
      properties:
        name: {type: string}
        status: {enum: [same, changed, reshaped, only_here, only_there]}
        max_abs: {$ref: "#/components/schemas/Figure"}
        rel_l2: {$ref: "#/components/schemas/Figure"}
        unscaled: *unscaled
        url: {type: string, description: "The tensor in this model, or else in the other."}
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
              description: >-
                That of the shards and then of the index, where a key's last value wins. Of a GGUF
                file, the keys that are not arrays.
              type: object
      examples:
        - {name: small, version: e03c15f5fb1950d157ba74442800bc55, tensors: 1, bytes: 256000,
           url: /v1/models/small, files: [{path: small.safetensors, bytes: 256128}],
           parameters: {F32: 64000}, metadata: {format: pt}}
    Tensor:
      type: object
      required: [name, dtype, shape, numel, bytes, file, start, end, url]
      properties:
        name: {type: string}
        dtype: {$ref: "#/components/schemas/StoredDtype"}
        shape: {type: array, items: {type: integer}}
        numel: {type: integer}
        bytes: {type: integer}
        file: {type: integer, description: An index into the model's `files`.}
        start: {type: integer, description: The offset of its first byte in that file.}
        end: {type: integer, description: The offset after its last byte.}
        strides:
          type: array
          items: {type: integer}
          description: >-
            Only if it is not stored in C order, as a view in a PyTorch file may be. For each axis,
            the elements from one index to the next. Replies are always in C order.
        url: {type: string}
      examples:
        - {name: weight, dtype: F32, shape: [1000, 64], numel: 64000, bytes: 256000, file: 0,
           start: 128, end: 256128, url: /v1/models/small/tensors/weight}
    TensorGroup:
      type: object
      required: [prefix, tensors, bytes]
      properties:
        prefix: {type: string, description: "What its names start with. As `under`, it lists them."}
        tensors: {type: integer}
        bytes: {type: integer}
      examples:
        - {prefix: encoder.layer.0., tensors: 16, bytes: 7097856}

    # Frames
    FrameStats:
      allOf:
        - $ref: "#/components/schemas/FrameFigures"
        - properties:
            groups:
              description: With `by`. A frame that lacks the key is in no group.
              type: object
              additionalProperties: {$ref: "#/components/schemas/FrameFigures"}
    FrameFigures:
      type: object
      required: [frames, atoms, elements, keys]
      properties:
        frames: {type: integer}
        atoms: {type: integer}
        elements:
          type: object
          additionalProperties:
            type: object
            required: [frames, atoms]
            properties: {frames: {type: integer}, atoms: {type: integer}}
        keys: {type: object, additionalProperties: {$ref: "#/components/schemas/KeyStats"}}
    KeyStats:
      description: It has `min` to `histogram` if the key has numbers, and the last two if it has texts or booleans.
      type: object
      required: [count]
      properties:
        count: {type: integer, description: The frames that have a value.}
        not_finite: {type: integer, description: "Numbers that are NaN or infinite, if any. They are in no other figure."}
        min: {type: number}
        max: {type: number}
        mean: {type: [number, string]}
        std: {type: [number, string], description: The population's.}
        histogram:
          description: As `numpy.histogram` gives it for 32 bins.
          type: object
          required: [edges, counts]
          properties:
            edges: {type: array, items: {type: number}}
            counts: {type: array, items: {type: integer}}
        distinct: {type: [integer, "null"], description: "Null, as is `values`, if the texts outgrow the server's `--selection-bytes`."}
        values: {type: [object, "null"], additionalProperties: {type: integer}, description: The 100 most common.}
    Dataset:
      type: object
      required: [name, digest, frames, atoms, selection, description, created, url]
      properties:
        name: {type: string}
        digest:
          type: string
          description: Depends on the frames' text, how they were read, and their order. It is the dataset's `version`.
        frames: {type: integer}
        atoms: {type: integer}
        selection: {type: [object, "null"], description: The keys of the body that chose the frames. Null for a list.}
        description: {type: [string, "null"]}
        created: {type: string, format: date-time}
        url: {type: string}
    Trajectory:
      type: object
      required: [name, version, format, frames, bytes, missing, url]
      properties:
        name: {type: string}
        version: {type: string}
        format:
          enum: [con, extxyz, xyz]
          description: An imported file's is `xyz`, which means the same in a request as `extxyz`.
        imported_from:
          description: The kind of file that its text was made from, if that was not CON or XYZ.
          enum: [ase-traj, ase-db, aselmdb, lammps-dump, vasp-outcar, vasp-xml, null]
        frames: {type: integer}
        bytes: {type: integer, description: The length of the uncompressed text.}
        missing: {type: boolean, description: Its file is gone. Its frames are still served.}
        url: {type: string}
      examples:
        - {name: runs/neb, version: c67dbc196ecfd11200f9a86c184b0f30, format: con, frames: 9,
           bytes: 40761, missing: false, url: /v1/trajectories/runs/neb}
    TrajectoryDetails:
      allOf:
        - $ref: "#/components/schemas/Trajectory"
        - required: [source, stored_bytes, units, labels, warnings]
          properties:
            source: {type: [string, "null"], description: Its relative path; null for an upload.}
            stored_bytes: {type: integer, description: The size of its encoded frames.}
            units:
              description: Those of the file's first frame; null if unknown.
              type: [object, "null"]
              properties:
                length: {type: [string, "null"]}
                energy: {type: [string, "null"]}
            dialect:
              description: The program whose conventions the XYZ frames are read by; null for none.
              enum: [i-pi, cp2k, xtb, orca, cpptraj, lammps, null]
            labels:
              description: The file's names for what is served as energy, forces and stress.
              type: object
              required: [energy, forces, stress]
              additionalProperties: {type: [string, "null"]}
            warnings: {type: array, items: {type: string}}
    Vectors:
      type: array
      items: {type: array, minItems: 3, maxItems: 3, items: {type: number}}
    FrameItem:
      description: Each key in `fields` is added, as null where the frame lacks it.
      type: object
      required: [trajectory, frame, hash, natoms, formula, energy, fmax, url]
      properties:
        trajectory: {type: string}
        frame: {type: integer}
        hash: {type: string}
        natoms: {type: integer}
        formula: {type: string}
        energy: {type: [number, "null"]}
        fmax: {type: [number, "null"]}
        url: {type: string}
      examples:
        - {trajectory: runs/md, frame: 0, hash: d8157c840793d73c5636d7595b772afc, natoms: 49,
           formula: AgCu48, energy: -100.582626, fmax: 0.001066, url: /v1/trajectories/runs/md/frames/0}
    Frame:
      description: Atoms are in file order. Values are in eV, ångström and ASE's unit of time.
      type: object
      required: [trajectory, frame, hash, natoms, formula, energy, fmax, url, metadata, cell, pbc,
                 symbols, numbers, positions, fixed, atom_ids]
      properties:
        trajectory: {type: string}
        frame: {type: integer}
        hash: {type: string}
        natoms: {type: integer}
        formula: {type: string, description: "C, then H, then the rest alphabetically."}
        energy: {type: [number, "null"]}
        fmax:
          type: [number, "null"]
          description: The largest force norm over free components; without forces, the metadata's.
        url: {type: string}
        metadata: {type: object, description: "As written, in the file's units."}
        cell: {$ref: "#/components/schemas/Vectors", description: Zeros if there is none.}
        pbc: &axes {type: array, minItems: 3, maxItems: 3, items: {type: boolean}}
        stress: {$ref: "#/components/schemas/Vectors"}
        symbols: {type: array, items: {type: string}}
        numbers: {type: array, items: {type: integer}, description: 0 for what is no element.}
        positions: {$ref: "#/components/schemas/Vectors"}
        fixed: {type: array, items: *axes}
        atom_ids: {type: array, items: {type: integer}}
        forces: {$ref: "#/components/schemas/Vectors"}
        velocities: {$ref: "#/components/schemas/Vectors"}
      additionalProperties:
        type: array
        description: |
          Any other per-atom array, such as `charges`. A name that is taken gets the prefix `arrays.`.

    # Sample caches
    Cache:
      type: object
      required: [name, config, samples, bytes, max_bytes, expected_samples, hits, misses, error, url]
      properties:
        name: {type: string}
        config: {type: string}
        samples: {type: integer}
        bytes: {type: integer, description: "Compressed, with page rounding."}
        max_bytes: {type: integer, description: "After the server's cap; 0 is no limit."}
        expected_samples: {type: integer}
        hits: {type: integer}
        misses: {type: integer}
        error: {type: [string, "null"], description: Why it has stopped storing.}
        url: {type: string}

    # Ingest
    IngestRequest:
      type: object
      required: [paths]
      additionalProperties: false
      properties:
        paths:
          description: Files and folders in a data folder, absolute or relative to it.
          type: array
          minItems: 1
          items: {type: string, minLength: 1}
        ranks: {type: integer, minimum: 1, description: "MPI processes; at most the server's `--ranks` or four for each core, whichever is more."}
        if_exists: {enum: [fail, replace, append], description: For an upload to a name in use.}
        prune: {type: boolean, description: Delete the trajectories whose files are gone.}
        atomic: {type: boolean, description: One bad file fails them all.}
        allow_partial_tail:
          type: boolean
          description: Keep the whole frames of a file that ends inside a frame.
        angle_order:
          enum: [alpha_beta_gamma, gamma_beta_alpha]
          description: The order of the angles in a CON header.
        energy_key: {type: string, maxLength: 63, description: The energy's name in XYZ files.}
        forces_key: {type: string, maxLength: 63, description: The forces' name in XYZ files.}
        stress_key: {type: string, maxLength: 63, description: The stress's name in XYZ files.}
        energy_unit: {type: string, maxLength: 63, description: The energy unit of XYZ files.}
        length_unit: {type: string, maxLength: 63, description: The length unit of XYZ files.}
        type_map: {type: string, maxLength: 767, description: "The element of each LAMMPS type or atom label, such as `1:O,2:H` or `CA:C`."}
        lammps_units: {enum: [metal, real, ""], description: The units of LAMMPS files that do not state them.}
        dialect: {enum: [auto, none], description: Whether to read what known programs put on line 2 of an XYZ frame.}
    Job:
      type: object
      required: [id, url, state, error, ranks, created, ended, progress, counts, frames, groups,
                 groups_new, bytes_exchanged]
      properties:
        id: {type: string}
        url: {type: string}
        state: {enum: [queued, running, done, partial, failed, cancelled]}
        error: {type: [string, "null"], description: Why the job as a whole failed.}
        ranks: {type: integer}
        created: {type: string, format: date-time}
        ended: {type: [string, "null"], format: date-time}
        progress:
          type: object
          required: [bytes_done, bytes_total]
          properties:
            bytes_done: {type: integer}
            bytes_total: {type: integer, description: The size of the files that must be read.}
        counts:
          type: object
          required: [ingested, unchanged, failed]
          additionalProperties: {type: integer}
        frames: {type: integer, description: In the files that were ingested.}
        groups: {type: integer, description: In the files that were ingested.}
        skipped:
          type: object
          description: >-
            The files in its folders that it passed over, counted by suffix, once it has ended. ""
            is for those without one, and "*" for odd suffixes and any past the first 32.
          additionalProperties: {type: integer}
          examples: [{.h5: 3}]
        groups_new: {type: integer, description: Those of them that the store lacked.}
        bytes_exchanged: {type: integer, description: Group bytes handed to their shards' owners.}
        files:
          description: The first 1,000, failures and warnings first. Left out of the job list.
          type: array
          items: {$ref: "#/components/schemas/JobFile"}
      examples:
        - {id: "1", url: /v1/jobs/1, state: done, error: null, ranks: 2,
           created: "2026-01-05T09:41:44.953Z", ended: "2026-01-05T09:41:45.476Z",
           progress: {bytes_done: 40761, bytes_total: 40761},
           counts: {ingested: 1, unchanged: 0, failed: 0}, frames: 9, groups: 1, groups_new: 1,
           bytes_exchanged: 6255,
           files: [{path: runs/neb.con, status: ingested, name: runs/neb, kind: trajectory, frames: 9}]}
    JobFile:
      type: object
      required: [path, status]
      properties:
        path: {type: string, description: Relative to the data folder; an upload has its name.}
        status: {enum: [ingested, unchanged, failed]}
        line: {type: [integer, "null"]}
        error: {type: string}
        name: {type: string}
        kind: {enum: [model, trajectory]}
        version: {type: string, description: Of the trajectory after an upload.}
        frames: {type: integer, description: "For an append, those that it added."}
        tensors: {type: integer}
        warnings: {type: array, items: {type: string}}
