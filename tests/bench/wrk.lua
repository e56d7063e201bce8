-- Sends the requests of a file in turn. Each line is a path, a space, and a Range or nothing.
local requests, turn, threads = {}, 0, 0

function setup(thread)
    threads = threads + 1
    thread:set("seed", threads)
end

function init(arguments)
    for line in io.lines(arguments[1]) do
        local path, range = line:match("(%S+) (%S*)")
        local headers = {Range = range ~= "" and range or nil}
        requests[#requests + 1] = wrk.format("GET", path, headers)
    end
    math.randomseed(seed)
    turn = math.random(#requests)
end

function request()
    turn = turn % #requests + 1
    return requests[turn]
end

function done(summary, latency)
    local errors = 0
    for _, count in pairs(summary.errors) do
        errors = errors + count
    end
    print(string.format(
        '{"replies": %d, "bytes": %.0f, "seconds": %f, "p99_us": %d, "errors": %d}',
        summary.requests, summary.bytes, summary.duration / 1e6, latency:percentile(99), errors))
end
