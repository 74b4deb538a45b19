package io.epp.server.extproc;

import io.envoyproxy.envoy.data.accesslog.v3.AccessLogType;
import io.envoyproxy.envoy.data.accesslog.v3.HTTPAccessLogEntry;
import io.envoyproxy.envoy.data.accesslog.v3.ResponseFlags;
import io.envoyproxy.envoy.service.accesslog.v3.AccessLogServiceGrpc;
import io.envoyproxy.envoy.service.accesslog.v3.StreamAccessLogsMessage;
import io.envoyproxy.envoy.service.accesslog.v3.StreamAccessLogsResponse;
import io.epp.server.request.LoggedEnd;
import io.grpc.stub.StreamObserver;

/** Envoy's gRPC access log, which tells how each response of the two-filter set-up has ended. Other lines are ignored. */
final class AccessLogs extends AccessLogServiceGrpc.AccessLogServiceImplBase {
    private final WatchedResponses watched;

    AccessLogs(WatchedResponses watched) {
        this.watched = watched;
    }

    @Override
    public StreamObserver<StreamAccessLogsMessage> streamAccessLogs(StreamObserver<StreamAccessLogsResponse> reply) {
        // The stream lasts as long as its connection, so it takes no part in the budget of requests.
        StreamBuffers.CURRENT.get().close();
        return new StreamObserver<>() {
            private boolean hasEnded;

            @Override
            public void onNext(StreamAccessLogsMessage message) {
                for (HTTPAccessLogEntry line : message.getHttpLogs().getLogEntryList()) {
                    String id = WatchedResponses.idIn(line.getCommonProperties().getMetadata());
                    if (watched.isAnotherReplicas(id)) {
                        // Envoy's requests have moved to a new connection. It opens its next log stream there.
                        onCompleted();
                    } else {
                        onLine(id, line);
                    }
                }
            }

            @Override
            public void onError(Throwable cause) {}

            @Override
            public void onCompleted() {
                if (!hasEnded) {
                    hasEnded = true;
                    reply.onNext(StreamAccessLogsResponse.getDefaultInstance());
                    reply.onCompleted();
                }
            }
        };
    }

    private void onLine(String id, HTTPAccessLogEntry line) {
        WatchedResponse response = watched.find(id);
        if (response != null && line.getCommonProperties().getAccessLogType() != AccessLogType.DownstreamPeriodic) {
            var end = new LoggedEnd(endOf(line), line.getResponse().getResponseBodyBytes());
            response.loop().execute(() -> response.onLogged(end));
        }
    }

    private static LoggedEnd.How endOf(HTTPAccessLogEntry line) {
        ResponseFlags flags = line.getCommonProperties().getResponseFlags();
        String details = line.getResponse().getResponseCodeDetails();
        if (details.startsWith("upstream_reset_after_response_started") && !flags.getLocalReset()) {
            return LoggedEnd.How.BROKEN_OFF;
        }
        // Envoy's own answer to a failed attempt has other details, and its status has been judged already.
        boolean isWhole = details.equals("via_upstream")
                || line.getResponse().getResponseCode().getValue() >= 400;
        return isWhole && !flags.getDownstreamConnectionTermination()
                ? LoggedEnd.How.COMPLETED
                : LoggedEnd.How.CUT_SHORT;
    }
}
