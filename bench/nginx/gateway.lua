local cjson = require("cjson.safe")
local ffi = require("ffi")
local redis = require("nginx.redis")

-- nginx has OpenSSL loaded already, and its Lua module offers only HMAC-SHA1.
ffi.cdef([[
  const void *EVP_sha256(void);
  unsigned char *HMAC(const void *, const char *, int, const char *, size_t, unsigned char *, unsigned int *);
  int CRYPTO_memcmp(const void *, const void *, size_t);
  int OPENSSL_hexstr2buf_ex(unsigned char *, size_t, size_t *, const char *, char);
]])
local expected, given = ffi.new("unsigned char[32]"), ffi.new("unsigned char[32]")

---@param secret string
---@param body string
---@return string? why the request is refused
local function refusal(secret, body)
  local time, digest = (ngx.var.http_connect_signature or ""):match("^t=(%d+),v1=(%x+)$")
  if not time or #digest ~= 64 then return "malformed_signature" end
  local signed = time .. "." .. body
  ffi.C.HMAC(ffi.C.EVP_sha256(), secret, #secret, signed, #signed, expected, nil)
  ffi.C.OPENSSL_hexstr2buf_ex(given, 32, nil, digest, 0)
  if ffi.C.CRYPTO_memcmp(expected, given, 32) ~= 0 then return "invalid_signature" end
  return math.abs(ngx.time() - tonumber(time)) > 300 and "stale_timestamp" or nil
end

---@param store table a Redis connection
---@param body string
---@return integer status
---@return string outcome
local function deliver(store, body)
  local event = cjson.decode(body)
  local key = "id:" .. event.id
  local earlier = assert(store:set(key, "claimed", "PX", 35000, "NX", "GET"))
  if earlier == "done" then return 200, "duplicate" end
  if earlier ~= ngx.null then return 503, "in_progress" end
  ngx.req.set_header("Connect-Verified", "true")
  ngx.req.set_header("Connect-Verified-Id", event.id)
  ngx.req.set_header("Connect-Verified-Type", event.type)
  local status = ngx.location.capture("/app", { method = ngx.HTTP_POST }).status
  if status >= 300 then
    store:del(key)
    return 502, "upstream_failed"
  end
  store:set(key, "done", "EX", 7 * 86400)
  return status, "delivered"
end

---@param secret string
---@param redis_port integer
local function handle(secret, redis_port)
  ngx.req.read_body()
  local body = ngx.req.get_body_data() or ""
  local status, outcome = 401, refusal(secret, body)
  if not outcome then
    local store = redis:new()
    assert(store:connect("127.0.0.1", redis_port))
    status, outcome = deliver(store, body)
    store:set_keepalive(60000, 128)
  end
  ngx.status = status
  ngx.header["Connect-Verify-Outcome"], ngx.header["Content-Length"] = outcome, 0
  ngx.send_headers()
end

return { handle = handle }
