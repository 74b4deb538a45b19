# From the repository's root: docker build -f deploy/Dockerfile -t epp .
FROM maven:3.9-eclipse-temurin-25 AS build
WORKDIR /src
COPY . .
RUN mvn --batch-mode --quiet -Dquick -DskipTests --projects epp-server --also-make package
# Netty would unpack its native libraries into a temp folder, and a read-only root has none.
RUN jar --extract --file epp-server/target/epp.jar META-INF/native \
 && mkdir -p image/native \
 && cp META-INF/native/*.so image/native/ \
 && cp epp-server/target/epp.jar LICENSE image/

FROM eclipse-temurin:25-jre
COPY --from=build /src/image /opt/epp
# Numeric, so that the kubelet can check runAsNonRoot.
USER 65532:65532
# An old chart of the Go picker names its config file relative to the root.
WORKDIR /
EXPOSE 9002 9003 9090
# The half of the memory limit that is not heap is for Netty's direct buffers and the JVM itself.
# Perf data is a file in /tmp.
ENTRYPOINT ["java", \
  "-XX:MaxRAMPercentage=50", \
  "-XX:+ExitOnOutOfMemoryError", \
  "-XX:-UsePerfData", \
  "-Djava.library.path=/opt/epp/native", \
  "-jar", "/opt/epp/epp.jar"]
