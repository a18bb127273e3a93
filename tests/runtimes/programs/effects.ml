(* Nested effect handlers: each runs on a small stack of its own, linked to its parent's. *)
open Effect
open Effect.Deep

type _ Effect.t += Ask : int Effect.t

let rec fibonacci n = if n < 2 then n else fibonacci (n - 1) + fibonacci (n - 2)

let rec nest depth =
  if depth = 0 then perform Ask + fibonacci 14 + List.length (List.init 50 string_of_int)
  else
    1
    + try_with nest (depth - 1)
        { effc = (fun (type a) (e : a Effect.t) ->
              match e with
              | Ask when depth mod 3 = 0 -> Some (fun (k : (a, _) continuation) -> continue k depth)
              | _ -> None) }

let () =
  let sum = ref 0 in
  for round = 1 to 200_000 do
    sum := !sum + nest (3 + (round mod 7))
  done;
  print_int !sum
