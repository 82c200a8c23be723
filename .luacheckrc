std = "luajit"

-- Envoy calls these two by name.
globals = { "envoy_on_request", "envoy_on_response" }
