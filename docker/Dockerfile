# Build from the top of the repository: docker build -f docker/Dockerfile -t resight .
FROM python:3.11-slim

RUN useradd --uid 1000 --create-home resight && install -d -o resight -g resight /collection /cache

# PyPI's torch brings 4 GB for NVIDIA's GPUs. To use one, build with --build-arg TORCH=pypi
ARG TORCH=cpu
COPY constraints.txt /source/
RUN if [ "$TORCH" != pypi ]; then \
        pip install --no-cache-dir --constraint /source/constraints.txt uv && \
        uv pip install --system --no-cache --compile-bytecode --constraint /source/constraints.txt \
            --no-deps --torch-backend "$TORCH" torch torchvision && \
        pip uninstall --yes uv; \
    fi

COPY pyproject.toml README.md LICENSE cli.py /source/
COPY indexer /source/indexer
COPY mappings /source/mappings
COPY resight /source/resight
COPY search_api /source/search_api
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source && rm -r /source

USER 1000
ENV RESIGHT_COLLECTION=/collection HF_HOME=/cache/models NUMBA_CACHE_DIR=/cache/kernels
VOLUME ["/collection", "/cache"]
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=180s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/api/health')"]

ENTRYPOINT ["resight"]
CMD ["serve", "--host", "0.0.0.0"]
