# The sidecar's config: config/envoy.yaml or config/envoy-first-token.yaml of the repository, with the chart's values and a
# limit on a connection's age.
{{- $firstToken := eq (.Values.envoy.responses | default "all") "first-token" }}
static_resources:
  listeners:
    - name: inference
      address:
        socket_address: {address: {{ quote .Values.envoy.address }}, port_value: {{ .Values.envoy.port }}}
      # In buffered mode this is also the largest request body. It matches the picker's --max-body-size.
      per_connection_buffer_limit_bytes: 67108864
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: inference
                # A long answer that is not streamed is silent until it is complete.
                stream_idle_timeout: 3600s
                # Envoy refuses upgrades unless told, and vLLM serves /v1/realtime over WebSocket.
                upgrade_configs:
                  - upgrade_type: websocket
                # A kept-alive client would stay with a pod that is draining. Past this age its next answer says
                # "connection: close", and it reconnects through the Service. No request is cut.
                common_http_protocol_options:
                  max_connection_duration: {{ div (int .Values.drainSeconds) 2 | max 1 }}s
                http1_safe_max_connection_duration: true
                {{- if $firstToken }}
                # Tells the picker how each response ended.
                access_log:
                  - name: envoy.access_loggers.http_grpc
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.access_loggers.grpc.v3.HttpGrpcAccessLogConfig
                      common_config:
                        log_name: epp
                        transport_api_version: V3
                        buffer_size_bytes: 0
                        grpc_service:
                          envoy_grpc: {cluster_name: picker}
                {{- end }}
                route_config:
                  virtual_hosts:
                    - name: inference
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          route: {cluster: picked_endpoint, timeout: 0s}
                http_filters:
                  # Envoy dials whatever this header says, so a client's own value must never survive.
                  - name: envoy.filters.http.header_mutation
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                      mutations:
                        request_mutations:
                          - remove: x-gateway-destination-endpoint
                  {{- if $firstToken }}
                  # Shows a response's chunks until the picker has seen the first token. It must come before the other
                  # ext_proc filter, so that responses reach it later. Its mode must be STREAMED, or bytes would be lost.
                  - name: first_token
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                      stat_prefix: first_token
                      grpc_service:
                        envoy_grpc: {cluster_name: picker}
                        initial_metadata: [{key: x-epp-filter, value: first-token}]
                      failure_mode_allow: true
                      message_timeout: 30s
                      processing_mode: {request_header_mode: SKIP, response_header_mode: SKIP, response_body_mode: STREAMED}
                      metadata_options:
                        forwarding_namespaces:
                          untyped: [epp.response]
                  {{- end }}
                  - name: envoy.filters.http.ext_proc
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                      grpc_service:
                        envoy_grpc: {cluster_name: picker}
                        {{- if $firstToken }}
                        initial_metadata: [{key: x-epp-filter, value: pick}]
                        {{- end }}
                      failure_mode_allow: false
                      message_timeout: 30s
                      processing_mode:
                        request_header_mode: SEND
                        request_body_mode: FULL_DUPLEX_STREAMED
                        request_trailer_mode: SEND
                        response_header_mode: SEND
                        response_body_mode: {{ $firstToken | ternary "NONE" "FULL_DUPLEX_STREAMED" }}
                        response_trailer_mode: SEND
                      # These tell the picker whether Envoy itself answered, and how each attempt ended.
                      response_attributes: [response.code_details, "metadata.filter_metadata['epp.retry'].attempts"]
                      metadata_options:
                        forwarding_namespaces:
                          untyped: [envoy.lb, envoy.lb.subset_hint]
                        receiving_namespaces:
                          untyped: [envoy.lb, epp.retry, {{ $firstToken | ternary "epp.response" "epp.usage" }}]
                  # Lists the addresses that the picker named, up to three, and allows one attempt at each.
                  - name: plan_retries
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                      default_source_code:
                        inline_string: |
                          function envoy_on_request(request)
                            local headers, metadata = request:headers(), request:streamInfo():dynamicMetadata()
                            local retry = metadata:get("epp.retry") or {}
                            local picked = headers:get("x-gateway-destination-endpoint") or ""
                            local endpoints, seen = {}, {}
                            for endpoint in (picked .. "," .. (retry.fallbacks or "")):gmatch("[^, ]+") do
                              if not seen[endpoint] and #endpoints < 3 then table.insert(endpoints, endpoint) end
                              seen[endpoint] = true
                            end
                            if #endpoints == 0 then return end
                            metadata:set("epp.retry", "untried", endpoints)
                            if #endpoints == 1 then return end
                            -- Unless the picker says that the request may run twice, no work may have begun.
                            local failures, statuses = "reset-before-request", "429,503"
                            if retry.repeatable == true then
                              failures, statuses = "reset", "429,500,502,503,504"
                            end
                            headers:replace("x-envoy-retry-on", "connect-failure,retriable-status-codes," .. failures)
                            headers:replace("x-envoy-retriable-status-codes", statuses)
                            headers:replace("x-envoy-max-retries", #endpoints - 1)
                          end
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: picked_endpoint
      type: ORIGINAL_DST
      lb_policy: CLUSTER_PROVIDED
      original_dst_lb_config:
        # Each attempt dials the first address of this list.
        metadata_key: {key: epp.retry, path: [{key: untried}]}
      connect_timeout: 5s
      circuit_breakers:
        thresholds:
          - max_connections: 40000
            max_pending_requests: 40000
            max_requests: 40000
            # Unanswered retries are held to a fifth of the open requests, so they cannot feed an overload.
            retry_budget: {budget_percent: {value: 20}, min_retry_concurrency: 10}
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          # vLLM closes an idle connection after 5 s; closing first avoids sending a request into a closing one.
          common_http_protocol_options: {idle_timeout: 4s}
          explicit_http_config:
            http_protocol_options: {}
          http_filters: # These run once for each attempt.
            # Takes the address off the list, and notes "address=status" for the picker.
            - name: note_attempt
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                default_source_code:
                  inline_string: |
                    function envoy_on_request(request)
                      local metadata = request:streamInfo():dynamicMetadata()
                      local retry = metadata:get("epp.retry")
                      local endpoint = table.remove(retry.untried, 1)
                      metadata:set("epp.retry", "untried", retry.untried)
                      local earlier = ""
                      if retry.attempts then
                        earlier = retry.attempts .. ","
                        metadata:set("envoy.lb", "x-gateway-destination-endpoint-served", endpoint)
                      end
                      metadata:set("epp.retry", "attempts", earlier .. endpoint .. "=")
                    end
                    function envoy_on_response(response)
                      local metadata = response:streamInfo():dynamicMetadata()
                      local status = response:headers():get(":status")
                      metadata:set("epp.retry", "attempts", metadata:get("epp.retry").attempts .. status)
                    end
            - name: envoy.filters.http.upstream_codec
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.upstream_codec.v3.UpstreamCodec
    - name: picker
      type: STATIC
      connect_timeout: 5s
      circuit_breakers:
        thresholds:
          - {max_connections: 40000, max_pending_requests: 40000, max_requests: 40000}
      load_assignment:
        cluster_name: picker
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: {{ .Values.ports.extProc }}}
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options: {{ $firstToken | ternary "{max_concurrent_streams: 40000}" "{}" }}
      {{- if .Values.tls.enabled }}
      # The picker is in the same pod, so its certificate is not validated.
      transport_socket:
        name: envoy.transport_sockets.tls
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
          common_tls_context:
            alpn_protocols: [h2]
      {{- end }}
