package io.epp.server.http.disagg;

import io.epp.server.body.request.Api;
import io.epp.server.http.Target;
import io.netty.handler.codec.http.HttpHeaders;
import org.jspecify.annotations.Nullable;

/**
 * Where a request goes, and with what.
 *
 * @param headers for every leg, but without the rank
 * @param prefill null to send the body to decode as it is
 */
public record Plan(Api api, Target decode, @Nullable Target prefill, HttpHeaders headers) {}
