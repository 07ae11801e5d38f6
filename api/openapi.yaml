openapi: 3.1.0
info:
  title: polypd
  version: 0.1.0
  summary: Outlines polyps in colonoscopy frames.
  description: >-
    Every reply has an `X-Request-Id`, and every error is a problem document (RFC 9457) whose
    `detail` names the cause and the limit. An unknown path is a 404, and a method that a path does
    not take is a 405 with `Allow`. Each GET route also answers HEAD. Frames are never stored or
    logged.

# No token is needed unless the service was started with one.
security:
  - {}
  - bearer: []
  - basic: []

paths:
  /segment:
    post:
      operationId: segment
      summary: Outline the polyps in one frame
      description: >-
        The body is an image file, a multipart form or a JSON object; its bytes decide which,
        whatever the content type. Options go in the query, the form or the JSON. An unknown option,
        or two values for one, is a 400. So is a `depth` part, but for a `-gpm` model. With `points`
        or a `box`, the reply holds only the polyp that is meant. Every map and coordinate is at the frame's own size, after its EXIF orientation.
      parameters:
        - {name: model, in: query, schema: {$ref: "#/components/schemas/ModelName"}}
        - {name: threshold, in: query, schema: {$ref: "#/components/schemas/Threshold"}}
        - {name: min_area, in: query, schema: {$ref: "#/components/schemas/MinArea"}}
        - {name: crop, in: query, schema: {$ref: "#/components/schemas/Crop"}}
        - name: include
          in: query
          explode: false
          schema: {$ref: "#/components/schemas/Include"}
        - {name: output, in: query, schema: {$ref: "#/components/schemas/Output"}}
        - {name: foreground, in: query, schema: {$ref: "#/components/schemas/Foreground"}}
        - name: points
          in: query
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Points"}
        - {name: box, in: query, explode: false, schema: {$ref: "#/components/schemas/Box"}}
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              allOf:
                - $ref: "#/components/schemas/Options"
              required: [image]
              properties:
                image:
                  description: The frame, as JPEG, PNG, TIFF, WebP or BMP.
                  type: string
                  format: binary
                ground_truth:
                  description: A mask of the frame's size, to score against.
                  type: string
                  format: binary
                depth:
                  description: For a `-gpm` model, a grey map of the frame's size; larger is farther.
                  type: string
                  format: binary
              unevaluatedProperties: false
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Options"
              required: [image]
              properties:
                image:
                  description: The frame's file, in base64 or as a data URL.
                  type: string
                ground_truth:
                  description: A mask's file, in base64 or as a data URL.
                  type: string
                depth:
                  description: A depth map's file, likewise.
                  type: string
              unevaluatedProperties: false
          application/octet-stream:
            schema:
              description: The frame, as JPEG, PNG, TIFF, WebP or BMP.
              type: string
              format: binary
      responses:
        "200":
          description: The result. A frame without a polyp has an empty mask and no `polyps`.
          headers:
            X-Request-Id: {$ref: "#/components/headers/RequestId"}
            Server-Timing:
              description: Milliseconds in the queue and in each stage.
              required: true
              schema: {type: string}
            Polypd-Dice:
              description: With a PNG, if there was a ground truth.
              schema: {$ref: "#/components/schemas/Share"}
            Polypd-IoU:
              description: With a PNG, if there was a ground truth.
              schema: {$ref: "#/components/schemas/Share"}
            Polypd-Ground-Truth-Rule:
              description: With a PNG, what `ground_truth_rule` would say.
              schema: {type: string}
            Polypd-Model-Version:
              description: With a PNG, what `model_version` would say.
              schema: {type: string}
            Polypd-Warning:
              description: With a PNG, once for each of the `warnings`.
              schema: {type: string}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Segmentation"}
            image/png:
              schema: {type: string, format: binary}
        "400":
          description: >-
            The body is malformed, an option is unknown, out of range or in conflict, or the model
            cannot give what is asked for.
          content: &problem
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404":
          description: There is no model of that name.
          content: *problem
        "413":
          description: The body, the picture, the form or the JSON is past a limit.
          content: *problem
        "415":
          description: A file is not one JPEG, PNG, TIFF, WebP or BMP picture.
          content: *problem
        "422":
          description: A file is damaged, or the ground truth is ambiguous or of another size.
          content: *problem
        "500":
          description: A card has failed. `/livez` fails from then on, and the service needs a restart.
          content: *problem
        "503": {$ref: "#/components/responses/Unavailable"}

  /models:
    get:
      operationId: listModels
      summary: The loaded models
      responses:
        "200":
          description: The default model comes first.
          content:
            application/json:
              schema:
                type: object
                required: [default, models]
                properties:
                  default: {type: string}
                  models:
                    type: array
                    items: {$ref: "#/components/schemas/Model"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}

  /livez:
    get:
      operationId: live
      summary: Whether the process answers, and no card that it uses has failed
      security: []
      responses:
        "200": {$ref: "#/components/responses/Healthy"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /readyz:
    get:
      operationId: ready
      summary: Whether the models are warm, no card has failed, and the service is not stopping
      security: []
      responses:
        "200": {$ref: "#/components/responses/Healthy"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /openapi.json:
    get:
      operationId: describe
      summary: This description
      security: []
      responses:
        "200":
          description: An OpenAPI 3.1 document.
          content:
            application/json:
              schema: {type: object}

  /:
    get:
      operationId: index
      summary: The service's name, version and routes
      security: []
      responses:
        "200":
          description: A pointer to the other routes.
          content:
            application/json:
              schema:
                type: object
                required: [name, version, routes]
                properties:
                  name: {const: polypd}
                  version: {type: string}
                  routes: {type: array, items: {type: string}}

  /admin/datasets:
    get:
      operationId: listDatasets
      summary: The stored data sets
      security: [{admin: []}]
      responses:
        "200":
          description: By name, and without their `warnings`.
          content:
            application/json:
              schema:
                type: object
                required: [datasets]
                properties:
                  datasets:
                    type: array
                    items: {$ref: "#/components/schemas/Dataset"}
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}

  /admin/datasets/{name}:
    put:
      operationId: uploadDataset
      summary: Unpack a data set, read every file, and store it if all are good
      security: [{admin: []}]
      parameters:
        - {$ref: "#/components/parameters/Name"}
        - name: label
          in: query
          description: Which of an export's labels are polyps, with commas between them.
          schema: {type: string}
        - name: foreground
          in: query
          schema: {$ref: "#/components/schemas/Foreground"}
        - name: unlabelled
          in: query
          description: Accept frames without masks, for a teacher to label.
          schema: {type: boolean, default: false}
      requestBody:
        description: >-
          A zip, or a tar that is plain or compressed with gzip, bzip2, xz or zstd. It holds folders
          of frames and masks, or an export of Label Studio, CVAT or COCO with its frames.
        required: true
        content:
          application/octet-stream:
            schema: {type: string, format: binary}
      responses:
        "201":
          description: It is on disk.
          headers:
            Location: {required: true, schema: {type: string}}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Dataset"}
        "400":
          description: The name is not allowed, or an option is unknown or malformed.
          content: *problem
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409":
          description: A data set has the name.
          content: *problem
        "413":
          description: It is past `--max-dataset`, packed or unpacked, or has too many entries.
          content: *problem
        "415":
          description: The body is not a zip or tar file.
          content: *problem
        "422":
          description: The archive is damaged; or files in it are, and `problems` names them.
          content:
            application/problem+json:
              schema:
                allOf:
                  - {$ref: "#/components/schemas/Problem"}
                  - {$ref: "#/components/schemas/DatasetCounts"}
                properties:
                  problems: {type: array, items: {type: string}, minItems: 1}
        "507": {$ref: "#/components/responses/DiskFull"}
    get:
      operationId: getDataset
      summary: What its upload found
      security: [{admin: []}]
      parameters: [{$ref: "#/components/parameters/Name"}]
      responses:
        "200":
          description: The same as the reply to the upload.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Dataset"}
        "400":
          description: The name is not allowed.
          content: *problem
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}
        "415":
          description: A newer release stored it.
          content: *problem
    delete:
      operationId: deleteDataset
      summary: Delete a data set
      security: [{admin: []}]
      parameters: [{$ref: "#/components/parameters/Name"}]
      responses:
        "204": {description: It is gone.}
        "400":
          description: The name is not allowed.
          content: *problem
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409":
          description: A job that is queued or running needs it.
          content: *problem

  /admin/models:
    get:
      operationId: listModelsInFull
      summary: The models, with their provenance and scores
      security: [{admin: []}]
      responses:
        "200":
          description: The default model comes first.
          content:
            application/json:
              schema:
                type: object
                required: [default, models]
                properties:
                  default: {type: string}
                  models:
                    type: array
                    items: {$ref: "#/components/schemas/ModelInFull"}
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}

  /admin/models/{name}:
    get:
      operationId: downloadModel
      summary: A model's weight file
      security: [{admin: []}]
      parameters: [{$ref: "#/components/parameters/Name"}]
      responses:
        "200":
          description: The file, byte for byte.
          headers:
            Polypd-Model-Version: {required: true, schema: {type: string}}
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409":
          description: It is an ensemble, which has no file.
          content: *problem
    put:
      operationId: uploadModel
      summary: Check a weight file, warm it up, store it and serve it
      security: [{admin: []}]
      parameters: [{$ref: "#/components/parameters/Name"}]
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema: {type: string, format: binary}
      responses:
        "201":
          description: It is served, beside the others.
          headers:
            Location: {required: true, schema: {type: string}}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ModelInFull"}
        "400":
          description: The name is not allowed.
          content: *problem
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409":
          description: A model has the name, or a job will give it to one.
          content: *problem
        "413":
          description: The file is past a limit.
          content: *problem
        "415":
          description: It is not a polypd model, or is from a newer release.
          content: *problem
        "422":
          description: It is damaged.
          content: *problem
        "500":
          description: The card cannot run it, as for lack of memory. The other models serve on.
          content: *problem
        "507": {$ref: "#/components/responses/DiskFull"}
    delete:
      operationId: deleteModel
      summary: Delete a stored model
      security: [{admin: []}]
      parameters: [{$ref: "#/components/parameters/Name"}]
      responses:
        "204": {description: It is gone. Frames that were under way finish on it.}
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409":
          description: It is the default, a job needs it, or it is not in the data directory.
          content: *problem

  /admin/default-model:
    get:
      operationId: getDefaultModel
      summary: The default model, and the one before it
      security: [{admin: []}]
      responses:
        "200":
          description: The choice.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/DefaultModel"}
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}
    put:
      operationId: setDefaultModel
      summary: Switch the default model, or roll back by naming the previous one
      security: [{admin: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: {type: string}
              additionalProperties: false
      responses:
        "200":
          description: Every later request gets it, also after a restart.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/DefaultModel"}
        "400":
          description: The body is not an object with just a `name`, or that model gives no masks.
          content: *problem
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413":
          description: The body is past a limit.
          content: *problem
        "507": {$ref: "#/components/responses/DiskFull"}

  /admin/jobs:
    post:
      operationId: startJob
      summary: Check a job and queue it
      security: [{admin: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/JobRequest"}
      responses:
        "202":
          description: It is on disk, and will run in its turn.
          headers:
            Location: {required: true, schema: {type: string}}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "400":
          description: A field is unknown, out of range or in conflict.
          content: *problem
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409":
          description: The new model's name is taken, or the queue is full.
          content: *problem
        "413":
          description: The body, or the memory that the job would take, is past a limit.
          content: *problem
        "422":
          description: The command cannot work with these data sets or models.
          content: *problem
        "500":
          description: The process that checks it could not start, or died.
          content: *problem
        "507": {$ref: "#/components/responses/DiskFull"}
    get:
      operationId: listJobs
      summary: Every job, newest first
      security: [{admin: []}]
      responses:
        "200":
          description: The jobs, without their `result`.
          content:
            application/json:
              schema:
                type: object
                required: [jobs]
                properties:
                  jobs:
                    type: array
                    items: {$ref: "#/components/schemas/Job"}
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}

  /admin/jobs/{id}:
    get:
      operationId: getJob
      summary: One job
      security: [{admin: []}]
      parameters: [{$ref: "#/components/parameters/JobId"}]
      responses:
        "200":
          description: As it is now.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}
    delete:
      operationId: deleteJob
      summary: Delete the record, log and files of a job that has ended
      security: [{admin: []}]
      parameters: [{$ref: "#/components/parameters/JobId"}]
      responses:
        "204": {description: They are gone. A model that it made stays.}
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409":
          description: It is queued or running.
          content: *problem
        "507": {$ref: "#/components/responses/DiskFull"}

  /admin/jobs/{id}/events:
    get:
      operationId: watchJob
      summary: The job as server-sent events
      security: [{admin: []}]
      parameters: [{$ref: "#/components/parameters/JobId"}]
      responses:
        "200":
          description: >-
            The `data` of each event is the whole Job: one at once, and one for each change. The
            stream ends after the job has, or when the service stops.
          content:
            text/event-stream:
              schema: {type: string}
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}

  /admin/jobs/{id}/log:
    get:
      operationId: getJobLog
      summary: What the job's command has logged
      security: [{admin: []}]
      parameters: [{$ref: "#/components/parameters/JobId"}]
      responses:
        "200":
          description: The last 10,000 lines, over all attempts.
          content:
            text/plain:
              schema: {type: string}
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}

  /admin/jobs/{id}/report:
    get:
      operationId: getJobReport
      summary: The report of a job that has succeeded
      security: [{admin: []}]
      parameters:
        - {$ref: "#/components/parameters/JobId"}
        - name: format
          in: query
          description: The default is `html`, but for `train`, which has only `json`.
          schema: {enum: [html, json, csv]}
      responses:
        "200":
          description: A page, the job's `result`, or a row for each frame.
          content:
            text/html:
              schema: {type: string}
            application/json:
              schema: {type: object}
            text/csv:
              schema: {type: string}
        "400":
          description: The job's report does not come in that format.
          content: *problem
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409":
          description: The job has not succeeded.
          content: *problem

  /admin/jobs/{id}/cancel:
    post:
      operationId: cancelJob
      summary: Stop a job at once, and keep what it has saved
      security: [{admin: []}]
      parameters: [{$ref: "#/components/parameters/JobId"}]
      responses:
        "200":
          description: It is cancelled.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409":
          description: It has succeeded or failed.
          content: *problem
        "507": {$ref: "#/components/responses/DiskFull"}

  /admin/jobs/{id}/resume:
    post:
      operationId: resumeJob
      summary: Check a failed or cancelled job again, and queue it
      security: [{admin: []}]
      parameters: [{$ref: "#/components/parameters/JobId"}]
      responses:
        "202":
          description: It will go on from what it has saved.
          headers:
            Location: {required: true, schema: {type: string}}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "400":
          description: The command no longer accepts its fields.
          content: *problem
        "401": {$ref: "#/components/responses/NotAdmin"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409":
          description: It has not failed or been cancelled, or its model's name has been taken.
          content: *problem
        "413":
          description: The memory that it would take is past the limit.
          content: *problem
        "422":
          description: The command cannot work with its data sets or models.
          content: *problem
        "500":
          description: The process that checks it could not start, or died.
          content: *problem
        "507": {$ref: "#/components/responses/DiskFull"}

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: The value of POLYPD_TOKEN.
    basic:
      type: http
      scheme: basic
      description: Any user name, with the value of POLYPD_TOKEN as the password.
    admin:
      type: http
      scheme: bearer
      description: The value of POLYPD_ADMIN_TOKEN, or what the data directory's `admin-token` holds.

  parameters:
    Name:
      name: name
      in: path
      required: true
      schema: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"}
    JobId:
      name: id
      in: path
      required: true
      schema: {type: string, format: uuid}

  headers:
    RequestId:
      description: Also in the service's log, if the request was refused.
      required: true
      schema: {type: string, format: uuid}

  responses:
    Healthy:
      description: It is.
      content:
        application/json:
          schema:
            type: object
            required: [status]
            properties:
              status: {enum: [live, ready]}
    Unauthorized:
      description: The service has a token, and the request's is missing or wrong.
      content: *problem
    Forbidden:
      description: The service has no token, and `Host` does not name the loopback interface.
      content: *problem
    NotAdmin:
      description: The admin token is missing or wrong (401), or this is the one for inference (403).
      content: *problem
    NotFound:
      description: There is no such job, model or data set; or the service runs with `--no-admin`.
      content: *problem
    DiskFull:
      description: The disk is full, and nothing has changed.
      content: *problem
    Unavailable:
      description: The service is overloaded or is stopping; for a probe, also that a card has failed.
      headers:
        Retry-After:
          description: Seconds.
          required: true
          schema: {type: integer}
      content: *problem

  schemas:
    ModelName:
      description: A name from `GET /models`. Without it, the default model.
      type: string
    Threshold:
      description: A pixel is foreground if its probability is above this.
      type: number
      minimum: 0
      maximum: 1
      default: 0.5
    MinArea:
      description: The smallest region that is kept, in pixels.
      type: integer
      minimum: 0
      maximum: 2147483647
      default: 0
    Crop:
      description: Whether the model sees only the endoscope's field of view, or the whole frame.
      type: string
      enum: [auto, none]
      default: auto
    Include:
      description: Maps to add to the JSON reply. One comma-separated string means the same.
      type: array
      items: {type: string, enum: [depth, probability, overlay]}
    Output:
      description: The JSON reply, or one of its PNG files alone.
      type: string
      enum: [json, mask, depth, probability, overlay]
      default: json
    Foreground:
      description: >-
        Which pixels of the ground truth are the polyp: a grey value or palette index, `#rrggbb`,
        `r,g,b` or a colour's name. It is needed only for an ambiguous mask.
      type: string
      default: auto
    Points:
      description: >-
        Clicks in the image, each `[x, y, label]` in pixels: 1 on the polyp, and 0 beside it. One
        must be positive unless there is a box. In a query or a form, as JSON text.
      type: array
      maxItems: 64
      items: {type: array, items: {type: number, minimum: 0}, minItems: 2, maxItems: 3}
    Box:
      description: "[x, y, width, height] around the polyp, in pixels. The mask is cut to it."
      type: array
      items: {type: number}
      minItems: 4
      maxItems: 4
    Options:
      type: object
      properties:
        model: {$ref: "#/components/schemas/ModelName"}
        threshold: {$ref: "#/components/schemas/Threshold"}
        min_area: {$ref: "#/components/schemas/MinArea"}
        crop: {$ref: "#/components/schemas/Crop"}
        include: {$ref: "#/components/schemas/Include"}
        output: {$ref: "#/components/schemas/Output"}
        foreground: {$ref: "#/components/schemas/Foreground"}
        points: {$ref: "#/components/schemas/Points"}
        box: {$ref: "#/components/schemas/Box"}

    Share:
      type: number
      minimum: 0
      maximum: 1
    ShareOrNull:
      description: Null for 0/0.
      type: [number, "null"]
      minimum: 0
      maximum: 1
    Count:
      type: integer
      minimum: 0
    Pair:
      type: array
      items: {$ref: "#/components/schemas/Count"}
      minItems: 2
      maxItems: 2
    Rectangle:
      description: "[x, y, width, height], from the top left corner."
      type: array
      items: {$ref: "#/components/schemas/Count"}
      minItems: 4
      maxItems: 4
    Png:
      type: string
      contentEncoding: base64
      contentMediaType: image/png

    Segmentation:
      type: object
      required: [model, model_version, width, height, field_of_view, mask, polyps, warnings]
      properties:
        model: {type: string}
        model_version:
          description: A hash of the weights, equal on every replica.
          type: string
          pattern: "^[0-9a-f]{12}$"
        width: {type: integer, minimum: 1}
        height: {type: integer, minimum: 1}
        field_of_view:
          description: What the model saw. Outside it the mask, probability and depth are 0.
          $ref: "#/components/schemas/Rectangle"
        mask:
          description: 0 or 255, and exactly the union of `polyps`.
          $ref: "#/components/schemas/Png"
        polyps:
          description: Best score first.
          type: array
          items: {$ref: "#/components/schemas/Polyp"}
          maxItems: 100
        metrics: {$ref: "#/components/schemas/Metrics"}
        ground_truth_rule:
          description: Which pixels of the ground truth were taken as the polyp.
          type: string
        depth:
          description: 16-bit grey. Relative, and larger is farther.
          $ref: "#/components/schemas/Png"
        probability:
          description: 8-bit grey, 255 for certain.
          $ref: "#/components/schemas/Png"
        overlay:
          description: The frame with the polyps drawn on it.
          $ref: "#/components/schemas/Png"
        warnings:
          type: array
          items: {type: string}

    Polyp:
      type: object
      required: [score, area, box, polygon, rle]
      properties:
        score:
          description: The mean probability of its pixels.
          $ref: "#/components/schemas/Share"
        area: {type: integer, minimum: 1}
        box: {$ref: "#/components/schemas/Rectangle"}
        polygon:
          description: Its outer outline as [x, y] corners, within a pixel of the mask.
          type: array
          items: {$ref: "#/components/schemas/Pair"}
          minItems: 3
        rle:
          description: Its exact pixels, in COCO's compressed run-length encoding.
          type: object
          required: [size, counts]
          properties:
            size:
              description: "[height, width]"
              $ref: "#/components/schemas/Pair"
            counts: {type: string}

    Metrics:
      description: The mask against the ground truth, over the foreground. Only if there is one.
      type: object
      required: [dice, iou, sensitivity, specificity, precision, tp, fp, fn, tn, both_empty]
      properties:
        dice: {$ref: "#/components/schemas/Share"}
        iou: {$ref: "#/components/schemas/Share"}
        sensitivity: {$ref: "#/components/schemas/ShareOrNull"}
        specificity: {$ref: "#/components/schemas/ShareOrNull"}
        precision: {$ref: "#/components/schemas/ShareOrNull"}
        tp: {$ref: "#/components/schemas/Count"}
        fp: {$ref: "#/components/schemas/Count"}
        fn: {$ref: "#/components/schemas/Count"}
        tn: {$ref: "#/components/schemas/Count"}
        both_empty:
          description: Neither mask has a polyp, which counts as Dice and IoU of 1.
          type: boolean

    Model:
      type: object
      required: [name, version, arch, parameters, input_size, masks, depth, prompts, device, precision]
      properties:
        name: {type: string}
        version: {type: string}
        arch: {type: string}
        parameters: {$ref: "#/components/schemas/Count"}
        input_size:
          description: The side of the square that the field of view is resized to.
          type: integer
        masks:
          description: Whether it finds polyps. One that does not answers only `output=depth`.
          type: boolean
        depth:
          description: Whether it gives a depth map.
          type: boolean
        prior:
          description: Where a `-gpm` model's depth comes from. `supplied` needs `depth` in each request.
          type: object
          required: [from]
          properties:
            from: {enum: [depth-model, supplied, another-frame]}
            arch: {type: string}
            version: {type: string}
        prompts:
          description: Whether it takes `points` and `box`.
          type: boolean
        device: {enum: [cpu, cuda]}
        precision: {enum: [fp32, bf16, int8]}

    ModelInFull:
      allOf:
        - $ref: "#/components/schemas/Model"
      required: [scores, provenance]
      properties:
        scores:
          type: object
          required: [validation, bf16_dice_cost, int8_dice_cost]
          properties:
            validation:
              description: Its `dice` on so many `frames`, and the `start_dice` before training.
              type: [object, "null"]
            bf16_dice_cost: {type: [number, "null"]}
            int8_dice_cost: {type: [number, "null"]}
        provenance:
          description: How it was made, as docs/training.md says, without the hashes of its frames.
          type: object

    DefaultModel:
      type: object
      required: [name, version, previous]
      properties:
        name: {type: string}
        version: {type: string}
        previous:
          description: The default before the last switch.
          type: [string, "null"]

    JobRequest:
      description: >-
        Every option of the command that `kind` names is a field too, with `_` for `-`, unless it
        takes a path. Data sets and models go by their names in this service.
      type: object
      required: [kind, datasets]
      properties:
        kind: {enum: [train, evaluate, compare]}
        datasets: {type: array, items: {type: string}, minItems: 1}
        name:
          description: Of the model that `train` makes. Without it, the service makes one up.
          type: string
        recipe:
          description: An object of a recipe's keys, a recipe's text, or a shipped one's name.
          type: [object, string]
      examples:
        - {kind: train, datasets: [mine], from: polyp-fast, name: tuned, epochs: 5}

    Time: {type: [string, "null"], format: date-time}
    Job:
      type: object
      required: [id, kind, state, progress, stage, seconds_left, loss, validation, error, warnings,
                 attempts, created_at, started_at, last_progress_at, finished_at, request]
      properties:
        id: {type: string, format: uuid}
        kind: {type: string}
        state: {enum: [queued, running, succeeded, failed, cancelled]}
        progress: {$ref: "#/components/schemas/Share"}
        stage:
          description: What it is doing, while it runs.
          type: [string, "null"]
        seconds_left: {type: [number, "null"], minimum: 0}
        loss:
          description: The mean over the current epoch.
          type: [number, "null"]
        validation:
          description: The latest score.
          type: [object, "null"]
          properties:
            epoch: {type: integer}
            dice: {$ref: "#/components/schemas/Share"}
        error:
          description: Why it failed.
          type: [string, "null"]
        warnings: {type: array, items: {type: string}}
        attempts:
          description: How many times it has been started.
          $ref: "#/components/schemas/Count"
        created_at: {$ref: "#/components/schemas/Time"}
        started_at: {$ref: "#/components/schemas/Time"}
        last_progress_at: {$ref: "#/components/schemas/Time"}
        finished_at: {$ref: "#/components/schemas/Time"}
        request:
          description: Its fields, with those that the service filled in.
          type: object
        result:
          description: >-
            Once it has succeeded: a ModelInFull for `train`, and otherwise what the command prints
            with `--json`.
          type: [object, "null"]

    DatasetCounts:
      description: Of the frames whose files are all good.
      type: object
      properties:
        frames: {$ref: "#/components/schemas/Count"}
        pairs:
          description: Frames with a mask.
          $ref: "#/components/schemas/Count"
        polyp_free:
          description: Pairs whose mask is empty.
          $ref: "#/components/schemas/Count"
        depth_maps: {$ref: "#/components/schemas/Count"}
    Dataset:
      description: A folder that was copied into the data directory, not uploaded, has only a name.
      allOf: [{$ref: "#/components/schemas/DatasetCounts"}]
      required: [name]
      properties:
        name: {type: string}
        format: {enum: [folder, label-studio, cvat, cvat-masks, coco]}
        bytes:
          description: Unpacked.
          $ref: "#/components/schemas/Count"
        created: {type: string, format: date-time}
        label: {type: string}
        foreground: {type: string}
        warnings:
          description: What was left out or assumed.
          type: array
          items: {type: string}
        error:
          description: In the list, why it cannot be described.
          type: string

    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type: {const: "about:blank"}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
