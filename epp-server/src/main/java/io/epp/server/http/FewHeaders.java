package io.epp.server.http;

import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpHeadersFactory;
import io.netty.handler.codec.http.TooLongHttpHeaderException;

/** Makes headers that refuse more than {@link #MAX_LINES} entries, since each takes many times the bytes of a short line. */
final class FewHeaders implements HttpHeadersFactory {
    static final int MAX_LINES = 1000;

    /** The heap that one entry takes besides its text. */
    static final int ENTRY_BYTES = 160;

    @Override
    public HttpHeaders newHeaders() {
        return new DefaultHttpHeaders() {
            @Override
            public HttpHeaders add(CharSequence name, Object value) {
                if (size() >= MAX_LINES) {
                    throw new TooLongHttpHeaderException("more than " + MAX_LINES + " headers");
                }
                return super.add(name, value);
            }
        };
    }

    @Override
    public HttpHeaders newEmptyHeaders() {
        return newHeaders();
    }
}
