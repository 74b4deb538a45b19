package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.testing.CapturedLog;
import io.grpc.ManagedChannel;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.grpc.netty.GrpcSslContexts;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.util.AdvancedTlsX509KeyManager;
import io.grpc.util.CertificateUtils;
import io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import java.io.IOException;
import java.math.BigInteger;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.util.Date;
import java.util.List;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.KeyManager;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSession;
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

    private static String subjectServedBy(TestPicker picker) throws Exception {
        return handshake(picker.server.grpcPort(), "TLSv1.3").getPeerPrincipal().getName();
    }

    private static SSLContext trustingClient(KeyManager[] keys) throws Exception {
        var context = SSLContext.getInstance("TLS");
        context.init(keys, InsecureTrustManagerFactory.INSTANCE.getTrustManagers(), null);
        return context;
    }

    static SSLSession handshake(int port, String protocol) throws Exception {
        try (var socket = (SSLSocket) trustingClient(null).getSocketFactory().createSocket("127.0.0.1", port)) {
            var parameters = socket.getSSLParameters();
            parameters.setApplicationProtocols(new String[] {"h2"});
            parameters.setProtocols(new String[] {protocol});
            socket.setSSLParameters(parameters);
            socket.startHandshake();
            return socket.getSession();
        }
    }

    private static String scrapeOverTls(TestPicker picker, KeyManager[] keys) throws Exception {
        var connection =
                (HttpsURLConnection) URI.create("https://127.0.0.1:" + picker.server.metricsPort() + "/metrics")
                        .toURL()
                        .openConnection();
        connection.setSSLSocketFactory(trustingClient(keys).getSocketFactory());
        connection.setHostnameVerifier((host, session) -> true);
        try (var page = connection.getInputStream()) {
            return new String(page.readAllBytes(), StandardCharsets.UTF_8);
        }
    }

    /** An RSA key is written as PKCS#1 and an EC key as PKCS#8. */
    private KeyPair writeCertificate(String subject, String algorithm) throws Exception {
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
        return keys;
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
                assertThat(TestPicker.health(secure, service)).isEqualTo(ServingStatus.SERVING);
                assertThat(TestPicker.health(plain, service)).isEqualTo(ServingStatus.SERVING);
            }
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

    @Test
    void minimumVersionAndCipherSuitesHoldOnBothTlsPorts() throws Exception {
        writeCertificate("CN=a", "EC");
        String suite = "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305";
        try (var modern = new TestPicker(1, TLS, "--metrics-cert-dir=" + folder, "--tls-min-version=VersionTLS13");
                var narrow = new TestPicker(1, TLS, "--metrics-cert-dir=" + folder, "--tls-cipher-suites=" + suite)) {
            for (int port : new int[] {modern.server.grpcPort(), modern.server.metricsPort()}) {
                assertThatThrownBy(() -> handshake(port, "TLSv1.2")).isInstanceOf(IOException.class);
            }
            for (int port : new int[] {narrow.server.grpcPort(), narrow.server.metricsPort()}) {
                assertThat(handshake(port, "TLSv1.2").getCipherSuite()).isEqualTo(suite + "_SHA256");
                assertThat(handshake(port, "TLSv1.3").getProtocol()).isEqualTo("TLSv1.3");
            }

            writeCertificate("CN=b", "EC");
            eventually(() -> assertThat(handshake(modern.server.metricsPort(), "TLSv1.3")
                            .getPeerPrincipal()
                            .getName())
                    .isEqualTo("CN=b"));
        }
    }

    @Test
    void metricsPortCanRequireAClientCertificate() throws Exception {
        KeyPair keys = writeCertificate("CN=both", "EC");
        var client = new AdvancedTlsX509KeyManager();
        try (var pem = Files.newInputStream(folder.resolve("tls.crt"))) {
            client.updateIdentityCredentials(CertificateUtils.getX509Certificates(pem), keys.getPrivate());
        }

        try (var picker = new TestPicker(
                1, "--metrics-cert-dir=" + folder, "--metrics-client-ca-file=" + folder.resolve("tls.crt"))) {
            assertThat(scrapeOverTls(picker, new KeyManager[] {client})).contains("llm_d_epp_ready_endpoints");
            assertThatThrownBy(() -> scrapeOverTls(picker, null)).isInstanceOf(IOException.class);
        }
    }
}
