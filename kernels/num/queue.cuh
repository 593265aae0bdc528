/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Launches through an ImgQueue, of kernels with a row of blocks for each entry of a batch.
 * In a graph they may start early, so each of them calls await_turn(). */
#pragma once

#include "kernels/num/operator.h"
#include "kernels/num/overlap.cuh"

constexpr unsigned BATCH_THREADS = 256;

/* A thread for each element. */
static inline dim3
batch_blocks (size_t elements, size_t entries)
{
  return dim3 (img_div_up (elements, BATCH_THREADS), entries);
}

static inline cudaError_t
img_append_node (ImgQueue *queue, const cudaKernelNodeParams &node)
{
  const auto graph = static_cast<cudaGraph_t> (queue->graph);
  const auto before = static_cast<cudaGraphNode_t> (queue->last_node);
  cudaGraphNode_t added = nullptr;
  cudaError_t error;

#if CUDART_VERSION >= 13000
  if (before && can_start_early (node.func)) {
    cudaGraphEdgeData edge = {};
    edge.type = cudaGraphDependencyTypeProgrammatic;
    edge.from_port = cudaGraphKernelNodePortProgrammatic;
    error = cudaGraphAddKernelNode (&added, graph, nullptr, 0, &node);
    queue->last_node = added;
    return error == cudaSuccess ? cudaGraphAddDependencies (graph, &before, &added, &edge, 1)
                                : error;
  }
#endif
  error = cudaGraphAddKernelNode (&added, graph, before ? &before : nullptr, !!before, &node);
  queue->last_node = added;
  return error;
}

/* A graph is built node by node, since a stream's capture breaks when any other thread waits for
 * the device. */
template <typename... Arguments>
static bool
img_enqueue (ImgQueue *queue, void (*kernel) (Arguments...), dim3 blocks, dim3 threads,
    size_t shared_bytes, Arguments... arguments)
{
  void *pointers[] = { &arguments... };
  const cudaKernelNodeParams node = { reinterpret_cast<void *> (kernel), blocks, threads,
    static_cast<unsigned> (shared_bytes), pointers, nullptr };
  const cudaError_t error = queue->graph ? img_append_node (queue, node)
                                         : cudaLaunchKernel (node.func, blocks, threads, pointers,
                                               shared_bytes, img_stream (queue->exec));

  return img_cuda_check (queue->exec, error, "an iterative solver");
}
