// The keys by which this tab is a player in games of Ask'nSeek. They outlive a reload.

import { post } from "../lib/api.js";
import { requireUser } from "../lib/user.js";

export const keyOf = (id) => sessionStorage.getItem(`resight-game-${id}`);

async function sit(path, body) {
  const { key, game } = await post(path, { user: await requireUser(), ...body });
  sessionStorage.setItem(`resight-game-${game.id}`, key);
  return game.id;
}

/** Both give the game's id. */
export const openGame = (image) => sit("/games", { image });
export const joinGame = (id) => sit(`/games/${id}/seeker`);
