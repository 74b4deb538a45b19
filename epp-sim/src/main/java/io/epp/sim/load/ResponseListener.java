package io.epp.sim.load;

import io.netty.handler.codec.http.HttpHeaders;

/** Hears one HTTP response, on one thread: the headers, then chunks up to the last, or a failure at any point. */
interface ResponseListener {
    void onHeaders(int status, HttpHeaders headers);

    void onChunk(byte[] bytes, boolean last);

    void onFailure(String cause);
}
