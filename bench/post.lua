-- For wrk: posts the files that its arguments name, in turn, and ends with a line of JSON.

local requests, sent = {}, 0

function init(paths)
    for i, path in ipairs(paths) do
        local file = assert(io.open(path, "rb"))
        requests[i] = wrk.format("POST", nil, { ["Content-Type"] = "image/jpeg" }, file:read("*a"))
        file:close()
    end
end

function request()
    sent = sent + 1
    return requests[sent % #requests + 1]
end

function done(summary, latency)
    local errors = summary.errors
    local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
    print(string.format('{"answered": %d, "failed": %d, "seconds": %f, "median_ms": %f}',
        summary.requests, failed, summary.duration / 1e6, latency:percentile(50) / 1e3))
end
