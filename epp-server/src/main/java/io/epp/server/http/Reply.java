package io.epp.server.http;

import com.google.protobuf.ByteString;
import io.epp.server.body.request.Api;
import io.epp.server.memory.RequestMemory;
import io.epp.server.request.Rejection;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.DefaultHttpContent;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.DefaultHttpResponse;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.codec.http.LastHttpContent;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.util.Map;

/** The one answer to a request. Once it is over, or the client has left, every method does nothing. */
public final class Reply {
    /** Work that may refuse the request. */
    public interface Step {
        void run() throws Rejection;
    }

    private static final Call UNBEGUN = () -> {};

    private final Channel channel;
    private final Proxy proxy;
    private final RequestMemory.Hold answers;
    private final Api api;
    private final boolean chunksAllowed;
    private final Runnable onOver;
    private Map<String, String> addedHeaders = Map.of();
    private Call call = UNBEGUN;
    private boolean keepAlive;
    private boolean begun;
    private boolean over;

    Reply(Channel channel, HttpRequest request, Proxy proxy, Runnable onOver) {
        this.channel = channel;
        this.proxy = proxy;
        this.onOver = onOver;
        answers = proxy.memory.hold(RequestMemory.Part.BODIES);
        api = Api.of(request.uri());
        chunksAllowed = request.protocolVersion().equals(HttpVersion.HTTP_1_1);
        keepAlive = chunksAllowed && HttpUtil.isKeepAlive(request);
    }

    public EventLoop loop() {
        return channel.eventLoop();
    }

    public String clientIp() {
        return NetUtil.toAddressString(((InetSocketAddress) channel.remoteAddress()).getAddress());
    }

    public String ownIp() {
        return NetUtil.toAddressString(((InetSocketAddress) channel.localAddress()).getAddress());
    }

    /** Sets these on whichever answer is sent, an engine's or a refusal. */
    public void addHeaders(Map<String, String> headers) {
        addedHeaders = headers;
    }

    /** Memory for engines' answers that are read here, which is freed at the latest when the reply is over. */
    RequestMemory.Hold answers() {
        return answers;
    }

    void belongsTo(Call handling) {
        call = handling;
    }

    Call call() {
        return call;
    }

    boolean isOver() {
        return over;
    }

    boolean keepsAlive() {
        return keepAlive;
    }

    void endsConnection() {
        keepAlive = false;
    }

    /** Every callback of a request runs in here, so that no fault can leave its client waiting. */
    public void attempt(Step step) {
        if (over) {
            return;
        }
        try {
            step.run();
        } catch (Rejection rejection) {
            reject(rejection);
        } catch (RuntimeException fault) {
            proxy.logFault(fault);
            reject(new Rejection(Rejection.Reason.INTERNAL, "internal error in epp; its log has the cause"));
        }
    }

    public void head(HttpResponseStatus status, HttpHeaders headers) {
        if (over) {
            return;
        }
        begun = true;
        addedHeaders.forEach(headers::set);
        var response = new DefaultHttpResponse(HttpVersion.HTTP_1_1, status, headers);
        if (chunksAllowed && !HttpUtil.isContentLengthSet(response) && status.code() != 204 && status.code() != 304) {
            HttpUtil.setTransferEncodingChunked(response, true);
        }
        HttpUtil.setKeepAlive(response, keepAlive);
        write(response);
    }

    public void chunk(ByteString bytes) {
        if (!over && !bytes.isEmpty()) {
            write(new DefaultHttpContent(Leg.bufferOf(bytes)));
        }
    }

    public void end() {
        if (!over) {
            write(LastHttpContent.EMPTY_LAST_CONTENT);
            finish();
        }
    }

    public void whole(int status, HttpHeaders headers, ByteString body) {
        head(HttpResponseStatus.valueOf(status), headers.setInt("content-length", body.size()));
        chunk(body);
        end();
    }

    void inviteBody() {
        write(new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.CONTINUE));
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A failure goes to the pipeline, which closes the connection.
    private void write(HttpObject part) {
        channel.writeAndFlush(part, channel.voidPromise());
    }

    /** Once a status is out, only a cut connection can tell the client that the answer is incomplete. */
    private void reject(Rejection rejection) {
        if (over) {
            return;
        }
        call.onRejected(rejection);
        if (begun) {
            endsConnection();
            finish();
            return;
        }
        var headers = new DefaultHttpHeaders();
        rejection.headers().forEach(headers::set);
        whole(rejection.status(), headers, ByteString.copyFromUtf8(rejection.json(api)));
    }

    /** Also for a client that has left. */
    void finish() {
        if (!over) {
            over = true;
            try {
                call.close();
            } finally {
                answers.close();
                call = UNBEGUN;
                onOver.run();
            }
        }
    }
}
