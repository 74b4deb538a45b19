package io.epp.server.http.disagg;

import com.google.protobuf.ByteString;
import io.epp.server.http.Leg;
import io.epp.server.request.Rejection;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpResponseStatus;

/** Tells an observer how a leg went, and passes everything on to its listener. */
final class TimedLeg implements Leg.Listener {
    private final String stage;
    private final Leg.Listener listener;
    private final LegObserver observer;
    private final long start = System.nanoTime();
    private boolean isTold;

    TimedLeg(String stage, Leg.Listener listener, LegObserver observer) {
        this.stage = stage;
        this.listener = listener;
        this.observer = observer;
    }

    @Override
    public void onSent() {
        listener.onSent();
    }

    @Override
    public void onHead(HttpResponseStatus status, HttpHeaders headers) throws Rejection {
        if (status.code() >= 500) {
            tell(true);
        }
        listener.onHead(status, headers);
    }

    @Override
    public void onChunk(ByteString chunk) throws Rejection {
        listener.onChunk(chunk);
    }

    @Override
    public void onEnd() throws Rejection {
        tell(false);
        listener.onEnd();
    }

    @Override
    public void onFailure(boolean reached, String cause) throws Rejection {
        tell(true);
        listener.onFailure(reached, cause);
    }

    private void tell(boolean hasFailed) {
        if (!isTold) {
            isTold = true;
            observer.onLeg(stage, System.nanoTime() - start, hasFailed);
        }
    }
}
