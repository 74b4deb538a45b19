package io.epp.kvevents.zmq;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.channels.ClosedChannelException;
import org.junit.jupiter.api.Test;
import zmq.Mailbox;
import zmq.ZError;

class SocketsTest {
    @Test
    void onlyAWakeUpOfAClosedMailboxIsPassedOver() {
        var late = new ZError.IOException(new ClosedChannelException());
        assertThat(Sockets.isLateWakeUp(late)).as("from elsewhere").isFalse();

        late.setStackTrace(new StackTraceElement[] {new StackTraceElement(Mailbox.class.getName(), "send", null, 0)});
        assertThat(Sockets.isLateWakeUp(late)).isTrue();
    }
}
