package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.testing.CapturedLog;
import io.grpc.ManagedChannel;
import io.grpc.health.v1.HealthCheckRequest;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.netty.GrpcSslContexts;
import io.grpc.netty.NettyChannelBuilder;
import io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.Date;
import java.util.List;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocket;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.cert.jcajce.JcaX509v3CertificateBuilder;
import org.bouncycastle.openssl.jcajce.JcaPEMWriter;
import org.bouncycastle.openssl.jcajce.JcaPKCS8Generator;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TlsAndHealthTest {
    private static final String TLS = "--secure-serving";

    @TempDir
    Path folder;

    private static ServingStatus check(ManagedChannel channel, String service) {
        return HealthGrpc.newBlockingStub(channel)
                .check(HealthCheckRequest.newBuilder().setService(service).build())
                .getStatus();
    }

    private static String subjectServedBy(TestPicker picker) throws Exception {
        var context = SSLContext.getInstance("TLS");
        context.init(null, InsecureTrustManagerFactory.INSTANCE.getTrustManagers(), null);
        try (var socket = (SSLSocket) context.getSocketFactory().createSocket("127.0.0.1", picker.server.grpcPort())) {
            var parameters = socket.getSSLParameters();
            parameters.setApplicationProtocols(new String[] {"h2"});
            socket.setSSLParameters(parameters);
            return ((X509Certificate) socket.getSession().getPeerCertificates()[0])
                    .getSubjectX500Principal()
                    .getName();
        }
    }

    /** An RSA key is written as PKCS#1 and an EC key as PKCS#8. */
    private void writeCertificate(String subject, String algorithm) throws Exception {
        var generator = KeyPairGenerator.getInstance(algorithm);
        boolean rsa = algorithm.equals("RSA");
        generator.initialize(rsa ? 2048 : 256);
        KeyPair keys = generator.generateKeyPair();
        var name = new X500Name(subject);
        var signer = new JcaContentSignerBuilder(rsa ? "SHA256withRSA" : "SHA256withECDSA").build(keys.getPrivate());
        try (var key = new JcaPEMWriter(Files.newBufferedWriter(folder.resolve("tls.key")));
                var certificate = new JcaPEMWriter(Files.newBufferedWriter(folder.resolve("tls.crt")))) {
            key.writeObject(rsa ? keys.getPrivate() : new JcaPKCS8Generator(keys.getPrivate(), null));
            certificate.writeObject(new JcaX509v3CertificateBuilder(
                            name, BigInteger.ONE, new Date(0), new Date(1L << 42), name, keys.getPublic())
                    .build(signer));
        }
    }

    @Test
    void extProcPortIsTlsByDefaultAndBothPortsAnswerHealth() throws Exception {
        try (var engine = new MockEngine("127.0.0.1");
                var server = TestPicker.start(System::nanoTime, "--endpoints=" + engine.address)) {
            ManagedChannel secure = NettyChannelBuilder.forAddress("127.0.0.1", server.grpcPort())
                    .sslContext(GrpcSslContexts.forClient()
                            .trustManager(InsecureTrustManagerFactory.INSTANCE)
                            .build())
                    .build();
            ManagedChannel plain = NettyChannelBuilder.forAddress("127.0.0.1", server.healthPort())
                    .usePlaintext()
                    .build();

            GatewayStream open = new GatewayStream(secure).get("/v1/models");
            assertThat(open.destination()).isEqualTo(engine.address.toString());
            for (String service :
                    List.of("", "readiness", "inference-extension", "envoy.service.ext_proc.v3.ExternalProcessor")) {
                assertThat(check(secure, service)).isEqualTo(ServingStatus.SERVING);
                assertThat(check(plain, service)).isEqualTo(ServingStatus.SERVING);
            }

            server.drain(Duration.ZERO);

            assertThat(check(plain, "readiness")).isEqualTo(ServingStatus.NOT_SERVING);
            assertThat(check(plain, "liveness")).isEqualTo(ServingStatus.SERVING);
            assertThat(open.responseHeaders(200, "").finish()).hasSize(1);
            secure.shutdownNow();
            plain.shutdownNow();
        }
    }

    @Test
    void certificateIsReloadedAndABrokenOneIsNot() throws Exception {
        writeCertificate("CN=first", "RSA");
        try (var log = new CapturedLog();
                var picker = new TestPicker(1, TLS, "--cert-path=" + folder)) {
            assertThat(subjectServedBy(picker)).isEqualTo("CN=first");

            writeCertificate("CN=second", "EC");
            eventually(() -> assertThat(subjectServedBy(picker)).isEqualTo("CN=second"));

            Files.writeString(folder.resolve("tls.key"), "truncated");
            eventually(() ->
                    assertThat(log.warnings()).anyMatch(line -> line.contains("holds no unencrypted PEM private key")));
            assertThat(subjectServedBy(picker)).isEqualTo("CN=second");
        }
    }

    @Test
    void keyOfAnotherCertificateStopsStartUp() throws Exception {
        writeCertificate("CN=first", "EC");
        String key = Files.readString(folder.resolve("tls.key"));
        writeCertificate("CN=second", "EC");
        Files.writeString(folder.resolve("tls.key"), key);

        try (var engine = new MockEngine("127.0.0.1")) {
            assertThatThrownBy(() -> new TestPicker(List.of(engine), TLS, "--cert-path=" + folder))
                    .hasMessageContaining("tls.key is not the key of");
        }
    }
}
