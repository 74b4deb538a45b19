package io.epp.datastore.scrape;

import io.epp.datastore.Address;
import io.epp.datastore.EngineMetrics;
import io.epp.datastore.net.Transport;
import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.PrematureChannelClosureException;
import io.netty.handler.codec.http.DefaultFullHttpRequest;
import io.netty.handler.codec.http.HttpClientCodec;
import io.netty.handler.codec.http.HttpContent;
import io.netty.handler.codec.http.HttpDecoderConfig;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.codec.http.LastHttpContent;
import io.netty.handler.ssl.SslContext;
import java.util.Objects;
import java.util.Set;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/**
 * One keep-alive connection that fetches one page at a time. Anything but a whole page closes it, so no answer can be
 * mistaken for a later one. Scrape loop only.
 */
final class EngineConnection extends SimpleChannelInboundHandler<HttpObject> {
    private static final Set<Integer> REDIRECTS = Set.of(301, 302, 303, 307, 308);
    private static final int MAX_CHUNK_BYTES = 64 * 1024;

    /** Each fetch ends in exactly one call, unless {@link EngineConnection#close()} comes first. */
    interface Listener {
        void onPage(Page page);

        void onRedirect(String location);

        /** The server dropped the idle connection just as the request went out, which HTTP allows. */
        void onKeepAliveExpired();

        void onFailure(ScrapeFailure cause, String detail);
    }

    private final ScrapeContext context;
    private final Listener listener;
    private @Nullable Channel channel;
    private boolean closed;
    private boolean reused;
    private boolean fetching;

    /** Null until the head of the answer has arrived. */
    private @Nullable PageReader reader;

    private long pageBytes;
    /** What the reader is counted with in the scrapes' memory. */
    private long heldBytes;

    private @Nullable Address address;
    private boolean keepAlive;

    EngineConnection(ScrapeContext context, Listener listener) {
        this.context = context;
        this.listener = listener;
    }

    /** Connects on first use. Every URL must have the same origin. */
    void fetch(PageUrl url) {
        fetching = true;
        address = url.address();
        if (channel == null) {
            connect(url);
        } else {
            reused = true;
            send(channel, url);
        }
    }

    boolean isClosed() {
        return closed;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // Nothing can be done about a close that fails.
    void close() {
        closed = true;
        endFetch();
        if (channel != null) {
            channel.close();
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // addListener returns the future that it was called on.
    private void connect(PageUrl url) {
        ChannelFuture connecting = new Bootstrap()
                .group(context.loop())
                .channel(Transport.channel())
                .handler(pipeline(url.address()))
                .connect(url.address().toSocketAddress());
        // With no file descriptor left there is no real channel, and a listener would run on a foreign thread.
        if (connecting.cause() != null) {
            fail(ScrapeFailure.CONNECT, describe(connecting.cause()));
            return;
        }
        channel = connecting.channel();
        connecting.addListener(result -> {
            if (result.isSuccess()) {
                send(connecting.channel(), url);
            } else {
                fail(ScrapeFailure.CONNECT, describe(result.cause()));
            }
        });
    }

    private ChannelInitializer<Channel> pipeline(Address address) {
        return new ChannelInitializer<>() {
            @Override
            protected void initChannel(Channel created) {
                SslContext tls = context.tls();
                if (tls != null) {
                    created.pipeline().addLast(tls.newHandler(created.alloc(), address.ip(), address.port()));
                }
                HttpDecoderConfig decoding = new HttpDecoderConfig().setMaxChunkSize(MAX_CHUNK_BYTES);
                created.pipeline().addLast(new HttpClientCodec(decoding, false, false), EngineConnection.this);
            }
        };
    }

    @SuppressWarnings("FutureReturnValueIgnored") // addListener returns the future that it was called on.
    private void send(Channel connected, PageUrl url) {
        HttpRequest request = new DefaultFullHttpRequest(HttpVersion.HTTP_1_1, HttpMethod.GET, url.target());
        request.headers()
                .set(HttpHeaderNames.HOST, url.address().toString())
                .set(HttpHeaderNames.USER_AGENT, "epp")
                .set(HttpHeaderNames.ACCEPT, "text/plain; version=0.0.4")
                // Compressing costs the engine's API server more than the bytes cost the network.
                .set(HttpHeaderNames.ACCEPT_ENCODING, "identity");
        if (!context.authorization().isEmpty()) {
            request.headers().set(HttpHeaderNames.AUTHORIZATION, context.authorization());
        }
        connected.writeAndFlush(request).addListener(result -> {
            if (!result.isSuccess()) {
                onBroken(result.cause());
            }
        });
    }

    @Override
    protected void channelRead0(ChannelHandlerContext ctx, HttpObject message) {
        Throwable undecodable = message.decoderResult().cause();
        if (!fetching) {
            close();
        } else if (undecodable instanceof PrematureChannelClosureException) {
            fail(ScrapeFailure.CUT_OFF, "the connection closed inside the headers");
        } else if (undecodable != null) {
            fail(ScrapeFailure.MALFORMED, "the answer is not valid HTTP: " + describe(undecodable));
        } else if (message instanceof HttpResponse head) {
            onHead(head);
        } else if (message instanceof HttpContent content && reader != null) {
            onContent(reader, content);
        }
    }

    private void onHead(HttpResponse head) {
        int status = head.status().code();
        String location = head.headers().get(HttpHeaderNames.LOCATION);
        String encoding = head.headers().get(HttpHeaderNames.CONTENT_ENCODING, "identity");
        if (REDIRECTS.contains(status) && location != null) {
            close();
            listener.onRedirect(location);
        } else if (status != 200) {
            fail(ScrapeFailure.STATUS, "status " + status);
        } else if (!encoding.equalsIgnoreCase("identity")) {
            fail(ScrapeFailure.MALFORMED, "the page came with content-encoding " + encoding);
        } else if (HttpUtil.getContentLength(head, 0L) > context.settings().maxPageBytes()) {
            failTooManyBytes();
        } else {
            reader = new PageReader(context.catalog());
            pageBytes = 0;
            keepAlive = HttpUtil.isKeepAlive(head);
        }
    }

    private void onContent(PageReader pageReader, HttpContent content) {
        pageBytes += content.content().readableBytes();
        if (pageBytes > context.settings().maxPageBytes()) {
            failTooManyBytes();
            return;
        }
        pageReader.feed(content.content());
        if (content instanceof LastHttpContent) {
            onEnd(pageReader.finish());
        } else if (context.memory().tryGrow(heldBytes, pageReader.bytes())) {
            heldBytes = pageReader.bytes();
        } else {
            fail(
                    ScrapeFailure.TOO_LARGE,
                    "the page does not fit in the " + context.memory().limitBytes()
                            + " bytes that unfinished pages share");
        }
    }

    private void onEnd(@Nullable Page page) {
        if (page == null) {
            fail(ScrapeFailure.TOO_LARGE, "the page has more than " + PageReader.MAX_RANKS + " ranks");
            return;
        }
        endFetch();
        if (!keepAlive) {
            close();
        }
        EngineMetrics.Lora lora = page.lora();
        boolean fits = lora == null || context.memory().hasRoomFor(lora, Objects.requireNonNull(address));
        listener.onPage(fits ? page : new Page(page.ranks(), page.hasDpRanks(), null, page.namesRead()));
    }

    private void endFetch() {
        fetching = false;
        reader = null;
        context.memory().giveBack(heldBytes);
        heldBytes = 0;
    }

    @Override
    public void channelInactive(ChannelHandlerContext ctx) {
        onLost("the connection closed before the page was complete");
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable error) {
        onBroken(error);
    }

    private void onBroken(Throwable error) {
        if (!reused && (error instanceof SSLException || error.getCause() instanceof SSLException)) {
            fail(ScrapeFailure.TLS, "TLS failed: " + describe(error));
        } else {
            onLost("the connection broke: " + describe(error));
        }
    }

    private void onLost(String detail) {
        if (fetching && reused && reader == null) {
            close();
            listener.onKeepAliveExpired();
        } else {
            fail(ScrapeFailure.CUT_OFF, detail);
        }
    }

    private void failTooManyBytes() {
        fail(
                ScrapeFailure.TOO_LARGE,
                "the page is larger than " + context.settings().maxPageBytes() + " bytes");
    }

    private void fail(ScrapeFailure cause, String detail) {
        boolean awaited = fetching;
        close();
        if (awaited) {
            listener.onFailure(cause, detail);
        }
    }

    private static String describe(Throwable error) {
        // The native transport puts the system call and its error number first.
        return Objects.requireNonNullElse(error.getMessage(), error.getClass().getSimpleName())
                .replaceFirst("^\\w+\\(\\.\\.\\) failed( with error\\(-?\\d+\\))?: ", "");
    }
}
