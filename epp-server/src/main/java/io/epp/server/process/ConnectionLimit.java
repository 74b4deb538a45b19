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
    private final AtomicInteger open;
    private final AtomicInteger openHere = new AtomicInteger();
    private final int guaranteed;
    private final Throttle warnings;

    ConnectionLimit(int limit, String flag, Clock clock) {
        this(limit, flag, new AtomicInteger(), 0, new Throttle(clock, Duration.ofSeconds(30)));
    }

    private ConnectionLimit(int limit, String flag, AtomicInteger open, int guaranteed, Throttle warnings) {
        this.open = open;
        this.guaranteed = guaranteed;
        this.limit = limit;
        this.flag = flag;
        this.warnings = warnings;
    }

    /** For one of several ports that share this limit. Each has that many connections whatever the others have. */
    ConnectionLimit forOnePort(int own) {
        return new ConnectionLimit(limit, flag, open, own, warnings);
    }

    @Override
    @SuppressWarnings("FutureReturnValueIgnored")
    public void channelRead(ChannelHandlerContext context, Object accepted) {
        Channel connection = (Channel) accepted;
        if (open.get() < limit || openHere.get() < guaranteed) {
            open.incrementAndGet();
            openHere.incrementAndGet();
            connection.closeFuture().addListener(closed -> {
                open.decrementAndGet();
                openHere.decrementAndGet();
            });
            context.fireChannelRead(connection);
            return;
        }
        context.channel().eventLoop().register(connection).addListener(ChannelFutureListener.CLOSE);
        if (warnings.allows(flag)) {
            LOG.warn(
                    "there are {} connections for {}, which is all that memory allows, so new ones are closed",
                    limit,
                    flag);
        }
    }
}
