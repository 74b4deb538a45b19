package io.epp.server.body.response;

import io.epp.server.body.ByteSink;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.embedded.EmbeddedChannel;
import io.netty.handler.codec.compression.JdkZlibDecoder;

/**
 * Inflates gzip as it is pushed in, and gives up on data that inflates out of all proportion. It uses Netty's decoder,
 * because the JDK's gzip stream pulls its input and so would block an event loop.
 */
final class GzipDecoder implements ByteSink {
    /** Streamed responses shrink by a factor of some tens; a gzip bomb, by a thousand. */
    private static final long MAX_RATIO = 200;

    private static final long ALLOWANCE_BYTES = 1 << 20;

    private final ByteSink sink;
    private final EmbeddedChannel channel;

    /** How many more bytes may come out. Each byte that goes in adds {@link #MAX_RATIO}. */
    private long budget = ALLOWANCE_BYTES;

    private boolean failed;

    GzipDecoder(ByteSink sink) {
        this.sink = sink;
        // Some servers compress each event on its own, so the decoder must accept concatenated streams.
        channel = new EmbeddedChannel(new JdkZlibDecoder(true, 0), new Output());
    }

    boolean failed() {
        return failed;
    }

    /** Frees the decoder's native memory. Nothing may be written afterwards. */
    void release() {
        if (channel.isOpen()) {
            channel.finishAndReleaseAll();
        }
    }

    /** The ratio is checked as output arrives. Keep the pieces small, since one may inflate a thousandfold. */
    @Override
    public void write(byte[] bytes, int offset, int length) {
        if (!failed) {
            budget += MAX_RATIO * length;
            // The decoder may keep an unfinished header, while the caller reuses the array.
            channel.pipeline().fireChannelRead(Unpooled.copiedBuffer(bytes, offset, length));
        }
    }

    private final class Output extends SimpleChannelInboundHandler<ByteBuf> {
        @Override
        protected void channelRead0(ChannelHandlerContext context, ByteBuf inflated) {
            budget -= inflated.readableBytes();
            failed |= budget < 0;
            if (!failed) {
                // The decoder writes to heap buffers only.
                sink.write(inflated.array(), inflated.arrayOffset() + inflated.readerIndex(), inflated.readableBytes());
            }
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            failed = true;
        }
    }
}
