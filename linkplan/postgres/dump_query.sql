-- Runs :'query' with the JIT forced on. Each stage is announced, so that server.py can tell
-- what a failure means. Then come a line on the session, and the result.
-- A query whose parameters have no values comes as :'prepare', and :'query' executes that.
\set ON_ERROR_STOP on
\set SHOW_CONTEXT never
begin read only;
show jit \gset wanted_
set local jit = off;
select set_config('linkplan.query', :'query', true) as query,
  set_config('linkplan.prepare', :'prepare', true) as prepare,
  set_config('linkplan.optimize_above', :'optimize_above', true) as optimize_above,
  set_config('linkplan.jit', :'wanted_jit', true) as jit \gset given_

\echo planning
do $$
declare
  query text := current_setting('linkplan.query');
  plan json;
  unread refcursor;
begin
  if current_setting('linkplan.prepare') <> '' then
    set local plan_cache_mode = force_generic_plan;
    execute current_setting('linkplan.prepare');
  end if;
  -- A cursor refuses a second statement, such as a `commit`. It also refuses `create table as`.
  open unread for execute query;
  close unread;
  for plan in execute 'explain (format json) ' || query loop
    perform set_config('linkplan.cost', plan -> 0 -> 'Plan' ->> 'Total Cost', true);
  end loop;
  perform set_config('linkplan.thresholds', json_build_object(
    'jit_above_cost', current_setting('jit_above_cost')::float8,
    'jit_inline_above_cost', current_setting('jit_inline_above_cost')::float8,
    'jit_optimize_above_cost', current_setting('jit_optimize_above_cost')::float8)::text, true);
  perform set_config('linkplan.expressions', current_setting('jit_expressions'), true);
end
$$;

\echo running
select json_build_object('pid', pg_backend_pid());
do $$
declare
  rows refcursor;
begin
  set local cursor_tuple_fraction = 1;  -- plan it as if it were no cursor
  set local max_parallel_workers_per_gather = 0;  -- each worker would leave dumps of its own
  set local jit_above_cost = 0;
  set local jit_inline_above_cost = 0;
  perform set_config('jit_optimize_above_cost', current_setting('linkplan.optimize_above'), true);
  set local jit_dump_bitcode = on;
  set local jit_expressions = on;
  set local jit = on;
  if not pg_jit_available() then
    raise 'this server has no JIT';
  end if;
  if current_setting('linkplan.prepare') <> '' then
    discard plans;  -- a cursor would plan it only at the first row
    execute 'explain ' || current_setting('linkplan.query');
  end if;
  open rows no scroll for execute current_setting('linkplan.query');
  -- It is planned now. Statements in the functions that it calls would leave dumps for each row.
  set local jit_above_cost = -1;
  move forward all in rows;
  close rows;
  set local jit = off;
end
$$;

select json_build_object(
  'switches', json_build_object(
    'jit', current_setting('linkplan.jit')::boolean,
    'jit_expressions', current_setting('linkplan.expressions')::boolean),
  'cost', nullif(current_setting('linkplan.cost', true), '')::float8,
  'thresholds', current_setting('linkplan.thresholds')::json,
  -- An earlier session may have had this pid.
  'dumps', (
    select json_object_agg(file, encode(pg_read_binary_file(file), 'base64'))
    from pg_ls_dir('.') as file
    where case when file like pg_backend_pid() || '.%.bc'
      then (pg_stat_file(file)).modification >= now() - interval '2 seconds' end));
rollback;
