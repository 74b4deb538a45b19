package io.epp.server.process;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.net.Transport;
import io.epp.server.support.Closer;
import io.epp.testing.ManualClock;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelInitializer;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.Test;

class ConnectionLimitTest {
    @Test
    void connectionPastTheLimitIsClosedUntilAnotherEnds() throws Exception {
        try (var closer = new Closer()) {
            var greeter = new ChannelInitializer<Channel>() {
                @Override
                protected void initChannel(Channel client) {
                    client.writeAndFlush(Unpooled.wrappedBuffer(new byte[] {7}));
                }
            };
            var address = (InetSocketAddress) new ServerBootstrap()
                    .group(closer.newLoops("test", 1))
                    .channel(Transport.serverChannel())
                    .handler(new ConnectionLimit(1, "--grpc-port", new ManualClock()))
                    .childHandler(greeter)
                    .bind("127.0.0.1", 0)
                    .sync()
                    .channel()
                    .localAddress();
            Callable<Socket> connect = () -> closer.own(new Socket(address.getAddress(), address.getPort()));

            Socket first = connect.call();
            assertThat(first.getInputStream().read()).isEqualTo(7);
            assertThat(connect.call().getInputStream().read()).isEqualTo(-1);
            first.close();
            eventually(() -> assertThat(connect.call().getInputStream().read()).isEqualTo(7));
        }
    }
}
