package io.epp.sim.load;

import java.util.concurrent.CompletableFuture;

/** A way to get a request to an engine. Any thread may send, and sending never blocks. */
public interface Sender extends AutoCloseable {
    /** Posts the JSON body. A failure is a result too, so the future never completes exceptionally. */
    CompletableFuture<RequestResult> send(String path, byte[] body);

    /** Cuts the requests in progress. */
    @Override
    void close();
}
