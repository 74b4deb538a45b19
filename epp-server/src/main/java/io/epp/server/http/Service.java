package io.epp.server.http;

import io.epp.server.request.Rejection;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpRequest;

/** What a port of the proxy does with requests. Called on any of its loops. */
public abstract class Service {
    protected Service() {}

    protected abstract Call begin(HttpRequest request, Reply reply) throws Rejection;

    protected static boolean isGet(HttpRequest request, String path) {
        return request.method().equals(HttpMethod.GET)
                && (request.uri().equals(path) || request.uri().startsWith(path + "?"));
    }
}
