import { looksLikeCar } from '../../atproto/car/reader.js'
import { bytesInMemory } from '../../base/byte-source.js'
import type { Input } from '../files/input.js'
import type { ReadOptions, Snapshot } from '../snapshot.js'
import { openCar, openCarFile, openCarStream } from './open.js'

export async function read(input: Input, options: ReadOptions): Promise<Snapshot> {
  const { name, path, bytes } = input
  if (bytes) return openCar(name, bytesInMemory(bytes), options)
  // What is no CAR may be an open database, whose locks a descriptor of our own would drop.
  if (path !== undefined && looksLikeCar(input.start)) return openCarFile(name, path, options)
  return openCarStream(name, input.chunks(), options)
}
