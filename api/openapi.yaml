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
        or two values for one, is a 400. So are `points`, `box` and a `depth` part, which no model
        takes. Every map and coordinate is at the frame's own size, after its EXIF orientation.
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
          description: The body is malformed, or an option is unknown, out of range or in conflict.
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
      required: [name, version, arch, parameters, input_size, depth, device, precision]
      properties:
        name: {type: string}
        version: {type: string}
        arch: {type: string}
        parameters: {$ref: "#/components/schemas/Count"}
        input_size:
          description: The side of the square that the field of view is resized to.
          type: integer
        depth:
          description: Whether it gives a depth map.
          type: boolean
        device: {enum: [cpu, cuda]}
        precision: {enum: [fp32, bf16, int8]}

    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type: {const: "about:blank"}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
