import { bytesInMemory } from '../../base/byte-source.js'
import type { Input } from '../files/input.js'
import type { ReadOptions, Snapshot } from '../snapshot.js'
import { openCar, openCarFile, openCarStream } from './open.js'

export async function read(input: Input, options: ReadOptions): Promise<Snapshot> {
  const { name, path, bytes } = input
  if (bytes) return openCar(name, bytesInMemory(bytes), options)
  return path === undefined ? openCarStream(name, input.chunks(), options) : openCarFile(name, path, options)
}
