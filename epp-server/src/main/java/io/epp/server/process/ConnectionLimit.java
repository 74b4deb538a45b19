package io.epp.server.process;

import io.epp.datastore.Clock;
import io.epp.datastore.support.Throttle;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Closes the connections that a listening channel accepts past a limit. */
final class ConnectionLimit extends ChannelInboundHandlerAdapter {
    private static final Logger LOG = LoggerFactory.getLogger(ConnectionLimit.class);

    private final int limit;
    private final String flag;
    private final AtomicInteger open = new AtomicInteger();
    private final Throttle warnings;

    ConnectionLimit(int limit, String flag, Clock clock) {
        this.limit = limit;
        this.flag = flag;
        warnings = new Throttle(clock, Duration.ofSeconds(30));
    }

    @Override
    @SuppressWarnings("FutureReturnValueIgnored")
    public void channelRead(ChannelHandlerContext context, Object accepted) {
        Channel connection = (Channel) accepted;
        if (open.get() < limit) {
            open.incrementAndGet();
            connection.closeFuture().addListener(closed -> open.decrementAndGet());
            context.fireChannelRead(connection);
            return;
        }
        context.channel().eventLoop().register(connection).addListener(ChannelFutureListener.CLOSE);
        if (warnings.allows(flag)) {
            LOG.warn(
                    "the port of {} has {} connections, which is all that memory allows, so new ones are closed",
                    flag,
                    limit);
        }
    }
}
