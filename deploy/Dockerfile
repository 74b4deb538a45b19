# From the repository's root: docker build -f deploy/Dockerfile -t epp .
FROM maven:3.9-eclipse-temurin-25 AS build
WORKDIR /src
COPY . .
RUN mvn --batch-mode --quiet -Dquick -DskipTests --projects epp-server --also-make package
# Netty would unpack its native libraries into a temp folder, and a read-only root has none.
RUN jar --extract --file epp-server/target/epp.jar META-INF/native \
 && mkdir -p image/native \
 && cp META-INF/native/*.so image/native/ \
 && cp epp-server/target/epp.jar deploy/jvm.options LICENSE image/

FROM eclipse-temurin:25-jre
COPY --from=build /src/image /opt/epp
# The class cache, trained on the demo, by the JVM that will use it.
RUN java @/opt/epp/jvm.options -XX:AOTCacheOutput=/opt/epp/epp.aot -jar /opt/epp/epp.jar demo --kv-events --once
# Numeric, so that the kubelet can check runAsNonRoot.
USER 65532:65532
# An old chart of the Go picker names its config file relative to the root.
WORKDIR /
EXPOSE 9002 9003 9090
ENTRYPOINT ["java", "@/opt/epp/jvm.options", \
  "-XX:AOTCache=/opt/epp/epp.aot", \
  "-Djava.library.path=/opt/epp/native", \
  "-jar", "/opt/epp/epp.jar"]
