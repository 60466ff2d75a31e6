exports.up = (pgm) => pgm.sql("INSERT INTO visits DEFAULT VALUES");
