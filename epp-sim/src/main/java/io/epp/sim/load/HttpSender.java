package io.epp.sim.load;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.net.Transport;
import io.netty.channel.EventLoopGroup;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaderValues;
import java.util.concurrent.CompletableFuture;

/** Posts straight to one HTTP/1.1 address, such as a real gateway. */
public final class HttpSender implements Sender {
    private final EventLoopGroup loop = Transport.newLoops("sim-http", 1);
    private final Address target;

    public HttpSender(Address target) {
        this.target = target;
    }

    @Override
    public CompletableFuture<RequestResult> send(String path, byte[] body) {
        var reader = new ResponseReader(Clock.SYSTEM);
        var headers = new DefaultHttpHeaders().set(HttpHeaderNames.CONTENT_TYPE, HttpHeaderValues.APPLICATION_JSON);
        HttpCall.post(loop, target, path, headers, body, reader);
        return reader.result();
    }

    @Override
    public void close() {
        Transport.shutDown(loop);
    }
}
