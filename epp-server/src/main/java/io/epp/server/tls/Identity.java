package io.epp.server.tls;

import java.io.IOException;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.PrivateKey;
import java.security.SecureRandom;
import java.security.Signature;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.cert.X509CertificateHolder;
import org.bouncycastle.cert.jcajce.JcaX509CertificateConverter;
import org.bouncycastle.cert.jcajce.JcaX509v3CertificateBuilder;
import org.bouncycastle.openssl.PEMKeyPair;
import org.bouncycastle.openssl.PEMParser;
import org.bouncycastle.operator.OperatorCreationException;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;

/** A private key and its certificate chain, leaf first. */
record Identity(PrivateKey key, List<X509Certificate> chain) {
    private static final Duration SELF_SIGNED_LIFE = Duration.ofDays(3650);

    /** An elliptic-curve key, which takes milliseconds to make where RSA takes seconds. */
    static Identity selfSigned() {
        try {
            var generator = KeyPairGenerator.getInstance("EC");
            generator.initialize(256);
            KeyPair keys = generator.generateKeyPair();
            var name = new X500Name("CN=epp");
            Instant now = Instant.now();
            X509CertificateHolder certificate = new JcaX509v3CertificateBuilder(
                            name,
                            new BigInteger(127, new SecureRandom()),
                            Date.from(now.minus(Duration.ofDays(1))),
                            Date.from(now.plus(SELF_SIGNED_LIFE)),
                            name,
                            keys.getPublic())
                    .build(new JcaContentSignerBuilder("SHA256withECDSA").build(keys.getPrivate()));
            return new Identity(
                    keys.getPrivate(), List.of(new JcaX509CertificateConverter().getCertificate(certificate)));
        } catch (GeneralSecurityException | OperatorCreationException e) {
            throw new IllegalStateException("this JVM cannot make a P-256 certificate", e);
        }
    }

    /** Reads PEM files. The key is RSA or EC, as PKCS#8 or in the older forms that cert-manager writes. */
    static Identity read(Path certificateFile, Path keyFile) throws IOException {
        try {
            List<X509Certificate> chain = certificatesIn(certificateFile);
            var spec = new PKCS8EncodedKeySpec(keyIn(keyFile).getEncoded());
            String algorithm = chain.get(0).getPublicKey().getAlgorithm();
            var identity = new Identity(KeyFactory.getInstance(algorithm).generatePrivate(spec), chain);
            if (!identity.keyFitsCertificate()) {
                throw new IOException(keyFile + " is not the key of " + certificateFile);
            }
            return identity;
        } catch (GeneralSecurityException e) {
            throw new IOException(
                    keyFile + " is not the RSA or EC key of " + certificateFile + ": " + e.getMessage(), e);
        }
    }

    static List<X509Certificate> certificatesIn(Path file) throws IOException {
        List<X509Certificate> certificates = new ArrayList<>();
        for (Object object : pemObjects(file)) {
            if (object instanceof X509CertificateHolder holder) {
                try {
                    certificates.add(new JcaX509CertificateConverter().getCertificate(holder));
                } catch (CertificateException e) {
                    throw new IOException(file + " holds an invalid certificate: " + e.getMessage(), e);
                }
            }
        }
        if (certificates.isEmpty()) {
            throw new IOException(file + " holds no PEM certificate");
        }
        return certificates;
    }

    private boolean keyFitsCertificate() throws GeneralSecurityException {
        var signature = Signature.getInstance(key.getAlgorithm().equals("EC") ? "SHA256withECDSA" : "SHA256withRSA");
        signature.initSign(key);
        byte[] signed = signature.sign();
        signature.initVerify(chain.get(0).getPublicKey());
        return signature.verify(signed);
    }

    private static PrivateKeyInfo keyIn(Path file) throws IOException {
        for (Object object : pemObjects(file)) {
            if (object instanceof PEMKeyPair pair) {
                return pair.getPrivateKeyInfo();
            }
            if (object instanceof PrivateKeyInfo key) {
                return key;
            }
        }
        throw new IOException(file + " holds no unencrypted PEM private key");
    }

    private static List<Object> pemObjects(Path file) throws IOException {
        List<Object> objects = new ArrayList<>();
        try (var parser = new PEMParser(Files.newBufferedReader(file, StandardCharsets.ISO_8859_1))) {
            for (Object object = parser.readObject(); object != null; object = parser.readObject()) {
                objects.add(object);
            }
        } catch (NoSuchFileException e) {
            throw new IOException(file + " does not exist", e);
        } catch (IOException | IllegalStateException | IllegalArgumentException e) {
            throw new IOException("cannot read " + file + " as PEM: " + e, e);
        }
        return objects;
    }
}
