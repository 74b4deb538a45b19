package io.epp.server;

import io.grpc.health.v1.HealthCheckRequest;
import io.grpc.health.v1.HealthCheckResponse;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.stub.StreamObserver;

/** gRPC health. {@code liveness} always passes; every other name, whatever a chart probes, means readiness. */
final class HealthService extends HealthGrpc.HealthImplBase {
    private volatile boolean ready;

    void setReady(boolean isReady) {
        ready = isReady;
    }

    @Override
    public void check(HealthCheckRequest request, StreamObserver<HealthCheckResponse> reply) {
        boolean serving = ready || request.getService().equals("liveness");
        reply.onNext(HealthCheckResponse.newBuilder()
                .setStatus(serving ? ServingStatus.SERVING : ServingStatus.NOT_SERVING)
                .build());
        reply.onCompleted();
    }
}
